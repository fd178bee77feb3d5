//! The suite that every [`JobRepository`](crate::store::JobRepository) must pass, and the fixtures that it is
//! written with. [`repository_contract!`](crate::repository_contract) makes tests of it.
#![allow(clippy::unwrap_used, reason = "these are tests")]

#[doc(hidden)]
pub mod claims;
mod fixture;
#[doc(hidden)]
pub mod leases;
#[doc(hidden)]
pub mod ledger;
#[doc(hidden)]
pub mod partitions;
#[doc(hidden)]
pub mod reports;
#[doc(hidden)]
pub mod steps;

pub use fixture::{Launch, Run, Work, all, block, change, manifest, outcome, reject};

/// One rule. It takes an empty repository, and panics if that breaks the rule.
pub type Case = fn(&dyn crate::store::JobRepository);

/// A repository that also answers reports.
pub trait ReportingRepository: crate::store::JobRepository + crate::report::Reports {}

impl<R: crate::store::JobRepository + crate::report::Reports> ReportingRepository for R {}

/// One rule of [`Reports`](crate::report::Reports).
pub type ReportsCase = fn(&dyn ReportingRepository);

/// Like [`repository_contract!`](crate::repository_contract), for the rules of [`Reports`](crate::report::Reports).
#[macro_export]
macro_rules! reports_contract {
    ($with:expr) => {
        $crate::repository_contract! { @tests ReportsCase, $with;
            reports::jobs_count_what_is_unfinished_in_its_latest_revision,
            reports::a_summary_has_the_last_attempt_and_the_routes_totals,
            reports::rejects_are_grouped_and_paged,
            reports::changes_are_paged_across_blocks,
            reports::manifests_are_found_by_their_keys_range_or_their_deletions,
            reports::a_superseded_manifest_is_not_searched,
            reports::any_text_can_be_searched_for,
            reports::a_purge_drops_the_groups_of_rejects,
            reports::the_last_purged_load_is_found_by_table_and_key_form,
        }
    };
}

/// Defines a `#[test]` for each rule of the contract.
///
/// The argument is a function or closure that takes a [`Case`] and calls it with an empty repository,
/// as in `repository_contract!(|case| case(&MyRepository::new()));`.
#[macro_export]
macro_rules! repository_contract {
    (@tests $case_type:ident, $with:expr; $($module:ident::$case:ident,)*) => {$(
        #[test]
        fn $case() {
            let with: fn($crate::contract::$case_type) = $with;
            with($crate::contract::$module::$case);
        }
    )*};
    ($with:expr) => {
        $crate::repository_contract! { @tests Case, $with;
            claims::a_claim_stores_instance_and_execution_without_secrets,
            claims::one_of_many_simultaneous_claims_wins,
            claims::a_claim_that_is_made_again_gives_the_same_lease,
            claims::a_restart_takes_the_term_that_closing_raised,
            claims::a_claim_on_a_stale_view_gets_nothing,
            claims::a_later_revision_shuts_out_the_earlier_one,
            claims::abandoning_needs_a_closed_instance_as_it_was_seen,
            claims::refusals_are_kept_in_order,
            claims::instances_are_filtered_and_paged_newest_first,
            partitions::each_partition_goes_to_one_taker,
            partitions::a_restart_is_offered_only_the_unfinished_partitions,
            partitions::a_lost_helpers_partition_is_fenced_and_taken_again,
            partitions::a_helper_lasts_no_longer_than_its_lease_or_its_execution,
            partitions::partitions_share_one_reject_limit,
            leases::an_owner_that_beats_is_alive,
            leases::a_dead_owner_is_lost_however_long_its_lease,
            leases::an_owner_that_stands_still_is_lost_once_its_lease_runs_out,
            leases::an_execution_that_ended_meanwhile_is_left_as_it_is,
            leases::a_takeover_closes_the_execution_and_its_open_steps,
            leases::an_old_term_can_change_nothing,
            leases::a_stop_reaches_one_execution_through_its_heartbeat,
            claims::actions_are_kept_once_and_in_order,
            steps::a_step_gives_its_visit_its_ending,
            steps::ending_an_execution_closes_its_open_steps,
            steps::a_visit_leaves_the_route_when_told_or_replaced,
            steps::progress_outlives_attempts_and_each_gets_its_own_credit,
            steps::commits_are_recorded_once_and_in_order,
            steps::the_next_term_catches_up_on_a_lost_runs_commit,
            ledger::a_manifest_supersedes_the_visits_last,
            ledger::a_stream_that_fails_stores_nothing,
            ledger::key_blocks_are_found_by_their_bytes,
            ledger::fates_and_changes_come_back_in_order_or_by_record,
            ledger::rejects_come_back_by_file_and_line,
            ledger::blocking_rejects_last_until_they_are_replaced_or_retried,
            ledger::any_text_comes_back_as_it_went_in,
            ledger::the_loads_of_a_table_come_newest_first,
            ledger::a_file_is_found_by_its_path_or_its_digest,
            ledger::each_table_of_a_name_gives_its_last_manifest,
            ledger::row_keys_come_back_in_order_or_by_their_range,
            ledger::later_writers_are_listed_with_their_commits,
            ledger::a_purge_drops_only_the_detail_of_finished_instances,
        }
    };
}
