mod sqlite {
    use batch_repository::TestDatabase;

    batch_core::repository_contract!(|case| {
        let db = TestDatabase::sqlite();
        case(&db.database().repository());
    });
    batch_core::reports_contract!(|case| {
        let db = TestDatabase::sqlite();
        case(&db.database().repository());
    });
}

mod postgres {
    use batch_repository::TestDatabase;

    batch_core::repository_contract!(|case| {
        if let Some(db) = TestDatabase::postgres() {
            case(&db.database().repository());
        }
    });
    batch_core::reports_contract!(|case| {
        if let Some(db) = TestDatabase::postgres() {
            case(&db.database().repository());
        }
    });
}
