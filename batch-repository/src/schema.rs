//! The tables, on both databases. `cargo xtask migrate` checks this against the migrations.

diesel::table! {
    batch_repository (id) {
        id -> Text,
        version -> Integer,
        created_at -> Timestamp,
    }
}

diesel::table! {
    batch_instance (id) {
        id -> BigInt,
        job -> Text,
        instance_key -> Text,
        revision -> Integer,
        parameters -> Text,
        link_kind -> Nullable<Text>,
        link_to -> Nullable<BigInt>,
        link_reason -> Nullable<Text>,
        status -> Text,
        attempts -> Integer,
        term -> BigInt,
        created_at -> Timestamp,
        ended_at -> Nullable<Timestamp>,
        abandoned_because -> Nullable<Text>,
        purged_at -> Nullable<Timestamp>,
        has_detail -> Bool,
        business_date -> Nullable<Date>,
        is_latest -> Bool,
    }
}

diesel::table! {
    batch_execution (id) {
        id -> BigInt,
        instance_id -> BigInt,
        attempt -> Integer,
        term -> BigInt,
        token -> BigInt,
        status -> Text,
        exit_code -> Text,
        exit_description -> Text,
        error_kind -> Nullable<Text>,
        error_message -> Nullable<Text>,
        error_hint -> Nullable<Text>,
        parameters -> Text,
        definition -> Text,
        invocation -> Text,
        host -> Text,
        user_name -> Text,
        process -> BigInt,
        lease_ms -> BigInt,
        lock_file -> Nullable<Text>,
        stop_requested -> Bool,
        heartbeat_at -> Timestamp,
        started_at -> Timestamp,
        ended_at -> Nullable<Timestamp>,
        pending_count -> BigInt,
    }
}

diesel::table! {
    batch_helper (id) {
        id -> BigInt,
        execution_id -> BigInt,
        token -> BigInt,
        host -> Text,
        user_name -> Text,
        process -> BigInt,
        lock_file -> Nullable<Text>,
        heartbeat_at -> Timestamp,
        started_at -> Timestamp,
        ended_at -> Nullable<Timestamp>,
    }
}

diesel::table! {
    batch_refusal (id) {
        id -> BigInt,
        instance_id -> BigInt,
        refused_at -> Timestamp,
        host -> Text,
        user_name -> Text,
        process -> BigInt,
        error_kind -> Text,
        error_message -> Text,
        error_hint -> Nullable<Text>,
    }
}

diesel::table! {
    batch_action (instance_id, acted_at, kind) {
        instance_id -> BigInt,
        acted_at -> Timestamp,
        kind -> Text,
        reason -> Text,
        host -> Text,
        user_name -> Text,
        process -> BigInt,
    }
}

diesel::table! {
    batch_visit (id) {
        id -> BigInt,
        instance_id -> BigInt,
        name -> Text,
        kind -> Text,
        branch -> Text,
        route_position -> Integer,
        on_route -> Bool,
        status -> Text,
        exit_code -> Text,
        exit_description -> Text,
        settled -> Bool,
        published -> Text,
        manifest_id -> Nullable<BigInt>,
        rejected_count -> BigInt,
    }
}

diesel::table! {
    batch_progress (visit_id, partition_number) {
        visit_id -> BigInt,
        partition_number -> Integer,
        seq -> BigInt,
        read_count -> BigInt,
        inserted_count -> BigInt,
        updated_count -> BigInt,
        unchanged_count -> BigInt,
        kept_count -> BigInt,
        deleted_count -> BigInt,
        filtered_count -> BigInt,
        rejected_count -> BigInt,
        checkpoint -> Text,
        completion -> Nullable<Text>,
        first_ordinal -> Nullable<BigInt>,
        records -> Nullable<BigInt>,
        offered_in_term -> Nullable<BigInt>,
        tenure -> Integer,
        holder_token -> Nullable<BigInt>,
        helper_id -> Nullable<BigInt>,
        failure -> Nullable<Text>,
    }
}

diesel::table! {
    batch_step (id) {
        id -> BigInt,
        execution_id -> BigInt,
        number -> Integer,
        visit_id -> BigInt,
        partition_number -> Integer,
        status -> Text,
        exit_code -> Text,
        exit_description -> Text,
        error_kind -> Nullable<Text>,
        error_message -> Nullable<Text>,
        error_hint -> Nullable<Text>,
        read_count -> BigInt,
        inserted_count -> BigInt,
        updated_count -> BigInt,
        unchanged_count -> BigInt,
        kept_count -> BigInt,
        deleted_count -> BigInt,
        filtered_count -> BigInt,
        rejected_count -> BigInt,
        started_at -> Timestamp,
        ended_at -> Nullable<Timestamp>,
        offer -> Nullable<Text>,
    }
}

diesel::table! {
    batch_manifest (id) {
        id -> BigInt,
        supersedes -> Nullable<BigInt>,
        instance_id -> BigInt,
        visit_id -> BigInt,
        pinned_at -> Timestamp,
        source -> Text,
        records -> BigInt,
        sha256 -> Text,
        destination -> Nullable<Text>,
        table_name -> Nullable<Text>,
        key_form -> Text,
        key_prefix -> Nullable<Text>,
        key_low -> Nullable<Binary>,
        key_high -> Nullable<Binary>,
        document -> Text,
    }
}

diesel::table! {
    batch_key_block (manifest_id, first_ordinal) {
        manifest_id -> BigInt,
        first_ordinal -> BigInt,
        records -> BigInt,
        low -> Binary,
        high -> Binary,
        packed -> Binary,
        digest -> Nullable<Binary>,
    }
}

diesel::table! {
    batch_row_key_block (visit_id, first_ordinal) {
        visit_id -> BigInt,
        first_ordinal -> BigInt,
        records -> BigInt,
        key_prefix -> Text,
        low -> Binary,
        high -> Binary,
        packed -> Binary,
        digest -> Nullable<Binary>,
    }
}

diesel::table! {
    batch_shared_keys (digest, visit_id) {
        digest -> Binary,
        visit_id -> BigInt,
        packed -> Binary,
    }
}

diesel::table! {
    batch_chunk (visit_id, partition_number, seq) {
        visit_id -> BigInt,
        partition_number -> Integer,
        seq -> BigInt,
        step_id -> BigInt,
        first_ordinal -> BigInt,
        records -> BigInt,
        fates -> Text,
        committed_at -> Timestamp,
    }
}

diesel::table! {
    batch_reject (id) {
        id -> BigInt,
        visit_id -> BigInt,
        step_id -> BigInt,
        blocking -> Bool,
        file -> Text,
        line -> BigInt,
        record_key -> Text,
        reason -> Text,
        raw -> Text,
        redacted -> Bool,
        group_number -> Integer,
    }
}

diesel::table! {
    batch_reject_group (visit_id, number) {
        visit_id -> BigInt,
        number -> Integer,
        pattern -> Text,
        example -> Text,
        varies -> Bool,
        committed_count -> BigInt,
        blocking_count -> BigInt,
    }
}

diesel::table! {
    batch_change_block (visit_id, partition_number, seq, block) {
        visit_id -> BigInt,
        partition_number -> Integer,
        seq -> BigInt,
        block -> BigInt,
        first_ordinal -> Nullable<BigInt>,
        last_ordinal -> Nullable<BigInt>,
        changes -> Text,
    }
}

diesel::table! {
    batch_manifest_file (manifest_id, number) {
        manifest_id -> BigInt,
        number -> Integer,
        path -> Text,
        sha256 -> Text,
    }
}

// In a target's database, and created there by its first fence.
diesel::table! {
    batch_commit (repository_id, launched_at, visit_id, partition_number) {
        repository_id -> Text,
        launched_at -> Text,
        visit_id -> BigInt,
        partition_number -> Integer,
        term -> BigInt,
        tenure -> Integer,
        seq -> BigInt,
        last_commit -> Nullable<Text>,
        visit_rejects -> BigInt,
    }
}

diesel::joinable!(batch_execution -> batch_instance (instance_id));
diesel::joinable!(batch_helper -> batch_execution (execution_id));
diesel::joinable!(batch_manifest -> batch_visit (visit_id));
diesel::joinable!(batch_progress -> batch_visit (visit_id));
diesel::joinable!(batch_step -> batch_visit (visit_id));

diesel::allow_tables_to_appear_in_same_query!(
    batch_execution,
    batch_helper,
    batch_instance,
    batch_manifest,
    batch_progress,
    batch_step,
    batch_visit,
);
