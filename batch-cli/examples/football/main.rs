//! The football job that Spring Batch teaches with: load players, load games, and sum up each
//! player's season. The two files beside this one are invented, in the layout of its own.
//!
//! ```text
//! cargo run -p batch-cli --example football -- run football \
//!     players=batch-cli/examples/football/players.csv games=batch-cli/examples/football/games.csv
//! ```

use std::process::ExitCode;

use batch_cli::Cli;
use batch_flow::{BuildError, Job, Step};
use batch_io::{Csv, FieldType, Row, Sources, Tables};
use batch_repository::Database;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Player {
    player_id: String,
    last_name: String,
    first_name: String,
    position: String,
    birth_year: i32,
    debut_year: i32,
}

const GAME: &str = "player_id year team week opponent completes attempts passing_yards passing_td \
    interceptions rushes rush_yards receptions reception_yards total_td";

/// The fields of a game that are added up.
const FIGURES: std::ops::RangeFrom<usize> = 5..;

fn football(db: &Database) -> Result<Job, BuildError> {
    // Without a header, the fields are the struct's, in order.
    let players = Step::chunk("players")
        .read(Csv::<Player>::from_path("${players}").no_header())
        .write(db.upsert("players").key(["player_id"]).create());

    // Records need no struct. Games have no key, so they are appended.
    let game: Vec<_> = GAME.split(' ').collect();
    let types = game[FIGURES].iter().map(|it| (it.to_string(), FieldType::Integer));
    let games = Step::chunk("games")
        .read(
            Csv::<Row>::from_path("${games}")
                .no_header()
                .fields(game.clone())
                .configure(|options| options.types.extend(types)),
        )
        .write(db.upsert("games").create());

    let sums = game[FIGURES].iter().map(|it| format!(", coalesce(sum({it}), 0) AS {it}"));
    let seasons = format!(
        "SELECT player_id, year{} FROM games JOIN players USING (player_id) GROUP BY player_id, year",
        sums.collect::<String>()
    );
    let summary = Step::chunk("summary")
        .read(db.query::<Row>(seasons))
        .write(db.upsert("player_summary").key(["player_id", "year"]).create());

    Job::builder("football")
        .parameter::<String>("players")
        .parameter::<String>("games")
        .start(players)
        .next(games)
        .next(summary)
        .build()
}

fn main() -> ExitCode {
    Cli::new().job(football).main()
}
