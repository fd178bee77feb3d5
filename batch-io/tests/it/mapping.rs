//! Mappings between a file and a table.

use batch_core::{
    ErrorKind, Role, ValueType,
    schema::{ColumnType, Field},
};
use batch_flow::{Declared, Job, LaunchError, Report, Step};
use batch_io::{Cell, Expression, FileTarget, Lookup, Mapping, Row, TableTarget, Tables};

use crate::workshop::{Workshop, said};

fn sql(text: &str) -> Expression {
    text.parse().unwrap()
}

impl Workshop {
    fn map(&self, csv: &str, mapping: Mapping) -> Result<Report, LaunchError> {
        self.map_into(csv, mapping, self.table())
    }

    fn map_into(
        &self,
        csv: &str,
        mapping: Mapping,
        table: TableTarget,
    ) -> Result<Report, LaunchError> {
        let step = Step::chunk("step").read(self.csv(csv)).transform(mapping).write(table);
        let rate = Declared::new("rate", ValueType::Decimal).role(Role::Setting).default("2");
        self.launcher()
            .launch(&Job::builder("job").declare(rate).start(step).build().unwrap(), &self.launch)
    }
}

#[test]
fn records_are_reshaped_filtered_and_rejected() {
    Workshop::each(|shop| {
        let shop = shop.tolerant().chunks_of(2);
        let mapping = Mapping::new()
            .rename("Nr", "id")
            .drop("status")
            .column("code", sql("upper(code)"))
            .column("each", sql("total / units * :rate"))
            .constant("origin", "it's ${x}")
            .filter(sql("status <> 'DRAFT'"))
            .require("units must be positive", sql("units > 0"));
        let csv =
            "Nr,code,units,total,status\n3,c,4,1,OK\n1,a,0,1,DRAFT\n2,b,0,1,OK\n4,d,lots,1,OK\n";
        let totals = shop.map(csv, mapping).unwrap().totals;
        assert_eq!((totals.inserted, totals.filtered, totals.rejected), (1, 1, 2));
        assert_eq!(
            shop.rows("SELECT id, code, units, origin FROM t WHERE \"each\" = 0.5"),
            ["3|C|4|it's ${x}"]
        );
        assert_eq!(
            shop.rejects(),
            ["line 4: units must be positive", "line 5: column units: \"lots\" is not an integer"]
        );
    });
}

#[test]
fn what_a_file_happens_to_hold_changes_no_result() {
    let mapping = Mapping::new()
        .column("label", sql("lower(code) || '/' || flag"))
        .column("twice", sql("amount * 2"))
        .column("late", sql("day > '2031-01-09'"))
        .filter(sql("coalesce(code, '') <> 'skip'"));
    let first = |others: &str| {
        let shop = Workshop::sqlite().tolerant();
        shop.map(
            &format!("id;code;flag;amount;day\n1;1.50;Yes;1,5;10.01.2031\n{others}"),
            mapping.clone(),
        )
        .unwrap();
        shop.rows("SELECT label, twice, late FROM t WHERE id = 1")
    };
    for others in ["", "2;2.5;No;2;11.01.2031\n", "2;x;maybe;n/a;never\n"] {
        assert_eq!(first(others), ["1.50/Yes|3|1"], "{others}");
    }
    Workshop::each(|shop| {
        shop.map("id,code,flag,amount,day\n1,,,,\n", mapping.clone()).unwrap();
        let mut shop = shop;
        shop.launch.again = true;
        shop.map("id,code,flag,amount,day\n2,X,y,0.25,2031-01-01\n", mapping.clone()).unwrap();
        assert_eq!(shop.rows("SELECT label FROM t WHERE twice = 0.5 AND amount < 1"), ["x/y"]);
    });
}

#[test]
fn the_pin_checks_renamed_and_untouched_fields_but_not_replaced_ones() {
    Workshop::each(|shop| {
        shop.db.execute(
            "CREATE TABLE t (id integer PRIMARY KEY, units integer, day date, size integer)",
        );
        let mapping = Mapping::new().rename("qty", "units").column("size", sql("length(size)"));
        let csv = "id,qty,day,size\n1,1,2031-01-01,big\n2,1.5,2031-01-01,s\n3,1,never,s\n";
        let shop = shop.chunks_of(1);
        shop.map(csv, mapping).unwrap_err();
        assert_eq!(shop.rows("SELECT count(*) FROM t"), ["0"]);
        assert_eq!(shop.rejects().len(), 2);
    });
}

#[test]
fn a_restart_with_another_expression_or_value_is_refused() {
    let mut shop = Workshop::sqlite().chunks_of(1);
    let (csv, scaled) = ("id,n\n1,1\n2,0\n", |text| Mapping::new().column("n", sql(text)));
    assert_eq!(shop.map(csv, scaled(":rate / n")).unwrap_err().kind(), ErrorKind::Failed);
    assert_eq!(shop.map(csv, scaled(":rate * n")).unwrap_err().kind(), ErrorKind::InputChanged);
    shop.launch.parameters.push(("rate".into(), "3".into()));
    assert_eq!(shop.map(csv, scaled(":rate / n")).unwrap_err().kind(), ErrorKind::InputChanged);
}

#[test]
fn a_computed_key_goes_by_the_fields_that_it_reads() {
    Workshop::each(|shop| {
        let shop = shop.tolerant();
        let mapping =
            Mapping::new().column("id", sql("shop || '-' || nr")).constant("day", "monday");
        let table = shop.table().key(["day", "id"]);
        shop.map_into("shop,nr\nb,1\na,1\nb,1\n", mapping, table).unwrap();
        assert_eq!(shop.rows("SELECT id FROM t ORDER BY id"), ["a-1", "b-1"]);
        assert_eq!(shop.rejects().len(), 1);
    });
}

#[test]
fn a_lookup_finds_exactly_one_row() {
    Workshop::each(|shop| {
        let shop = shop.tolerant();
        shop.db.execute(
            "CREATE TABLE p (sku text, price numeric); CREATE VIEW v AS SELECT * FROM p; \
             INSERT INTO p VALUES ('007', 1.25), ('7', 3), ('two', 1), ('two', 2)",
        );
        let database = shop.db.database();
        let mapping = Mapping::new()
            .lookup("product", Lookup::new(&database, "p").on("sku", sql("sku")))
            .lookup("spare", Lookup::new(&database, "v").on("sku", sql("spare")).optional())
            .column(
                "cents",
                sql("CAST(100 * (product.price + coalesce(spare.price, 0)) AS integer)"),
            )
            .filter(sql("id < 9"));
        shop.map("id,sku,spare\n1,007,7\n2,7,\n3,x'y,7\n4,two,7\n9,none,7\n", mapping).unwrap();
        assert_eq!(shop.rows("SELECT id, cents FROM t ORDER BY id"), ["1|425", "2|300"]);
        let rejects = [
            "line 4: lookup product: p has no row with sku = \"x'y\"",
            "line 5: lookup product: p has 2 rows with sku = \"two\"",
        ];
        assert_eq!(shop.rejects(), rejects);
    });
}

#[test]
fn an_unknown_field_is_refused_before_anything_runs() {
    let error = Workshop::sqlite()
        .map("id,units\n1,2\n", Mapping::new().filter(sql("unit > 0")))
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Invalid);
    assert!(said(error).ends_with("filter: there is no field \"unit\" / did you mean \"units\"?"));
}

#[test]
fn only_rows_in_scope_are_deleted_or_count_towards_the_limit() {
    Workshop::each(|shop| {
        shop.db.execute(
            "CREATE TABLE t (id integer PRIMARY KEY, shop integer, day date); \
             INSERT INTO t VALUES (1, 2, '2031-01-01'), (2, 2, '2031-01-01'), (3, 2, '2030-01-01'), (4, 5, '2031-01-01'), (5, NULL, NULL)",
        );
        let table = |limit: &str| {
            let table = shop.db.database().upsert("t").delete_missing();
            table
                .scope(sql("shop = :rate AND year(day) = 2031"))
                .max_deletes(limit.parse::<batch_core::Limit>().unwrap())
        };
        let error = said(shop.map_into("id\n1\n", Mapping::new(), table("49%")).unwrap_err());
        assert!(error.contains("more of the 2 rows"), "{error}");
        assert_eq!(
            shop.map_into("id\n1\n", Mapping::new(), table("50%")).unwrap().totals.deleted,
            1
        );
        assert_eq!(shop.rows("SELECT id FROM t ORDER BY id"), ["1", "3", "4", "5"]);
    });
}

#[test]
fn a_constructed_row_is_matched_by_name() {
    let reshape = |row: Row| {
        let field = |name: &str, kind| Field { name: name.into(), kind };
        let mut fields = [field("id", ColumnType::INTEGER), field("day", ColumnType::Date)];
        let mut cells = [row.cell(0), row.cell(1)];
        if cells[0] == Cell::Integer(2) {
            fields.reverse();
            cells.reverse();
        }
        Ok(Some(Row::new(fields, &cells)?))
    };
    let csv = "id,day,more\n1,,x\n2,2031-01-02,y\n3,soon,z\n";
    Workshop::each(|shop| {
        let shop = shop.tolerant();
        let step = || Step::chunk("step").read(shop.csv(csv)).process(reshape);
        let file = FileTarget::new(shop.path("out.csv").to_str().unwrap());
        for (name, step) in [("table", step().write(shop.table())), ("file", step().write(file))] {
            let job = Job::builder(name).start(step).build().unwrap();
            let report = shop.launcher().launch(&job, &shop.launch).map_err(said).unwrap();
            assert_eq!(report.totals.rejected, 1);
        }
        assert_eq!(shop.rows("SELECT * FROM t ORDER BY id"), ["1|∅|∅", "2|2031-01-02|∅"]);
        assert_eq!(shop.read("out.csv"), "id,day\n1,\n2,2031-01-02\n");
    });
}
