//! Generated expressions must have the values that PostgreSQL gives them.

use batch_core::schema::ColumnType;
use batch_repository::TestDatabase;
use fastrand::Rng;

use super::values;

#[rustfmt::skip]
const NUMBERS: [&str; 12] = [
    "0", "1", "-1", "2", "2.50", "-0.125", "10", "19.99", "1000.005", "9223372036854775807",
    "-99999999999999999.9", "123456789012345678901234567890.123456789",
];
const TEXTS: [&str; 10] = ["", "a", "Ab", " a b ", "a,b,,c", "50%", "a_b", "x€y", "aaab", "it's"];
const PATTERNS: [&str; 9] = ["%", "a%", "%b", "_", "%a%b%", "a\\_b", "%\\%", "A_", "%_a_%"];
const DATES: [&str; 5] = ["2031-01-31", "2032-02-29", "1999-12-31", "2027-01-03", "1969-07-20"];
const FIELDS: [(&str, ColumnType); 6] = [
    ("m", ColumnType::DECIMAL),
    ("n", ColumnType::DECIMAL),
    ("s", ColumnType::TEXT),
    ("t", ColumnType::TEXT),
    ("d", ColumnType::Date),
    ("e", ColumnType::Date),
];

/// In a form, `N`, `T`, `B` and `D` stand for a number, a text, a truth and a date; `I` for a small
/// integer, `P` for a pattern and `O` for a comparison. Only PostgreSQL sees what is «marked».
#[rustfmt::skip]
const NUMBER: &[&str] = &[
    "(N + N)", "(N - N)", "(N * N)", "(N + N * N - N)", "(- N)", "(N % nullif(N, 0))", "abs(N)",
    "sign(N)", "round(N)", "round(N, I)", "trunc(N, I)", "floor(N)", "ceil(N)", "div(N, nullif(N, 0))",
    "round(N«::numeric(999, 300)» / nullif(N, 0), I)", "coalesce(N, N)", "nullif(N, N)", "least(N, N, N)",
    "greatest(N, N)", "case when B then N else N end", "case N when N then N when N then N end",
    "length(T)«::numeric»", "position(T in T)«::numeric»", "(D - D)«::numeric»", "extract(year from D)",
    "extract(week from D)", "extract(dow from D)", "extract(doy from D)", "extract(quarter from D)",
    "cast(cast(N as text) as numeric)",
];
#[rustfmt::skip]
const TEXT: &[&str] = &[
    "(T || T)", "(T || N || D)", "concat(T, N, T)", "upper(T)", "lower(T)", "trim(T)", "ltrim(T, T)",
    "trim(trailing T from T)", "substr(T, I)", "substring(T from I for abs(I))", "left(T, I)", "right(T, I)",
    "replace(T, T, T)", "split_part(T, T, nullif(I, 0))", "lpad(left(T, 5), 7, T)", "rpad(left(T, 5), 5)",
    "coalesce(T, T)", "nullif(T, T)", "greatest(T, T)", "case when B then T when B then T end",
    "cast(N as text)", "cast(B as text)",
];
#[rustfmt::skip]
const TRUTH: &[&str] = &[
    "(N O N)", "(T O T)", "(D O D)", "(B and B)", "(B or B)", "(not B)", "(not B and B or B)", "(N is null)",
    "(T is not null)", "(B is true)", "(B is not false)", "(N is distinct from N)", "(N between N and N)",
    "(D not between D and D)", "(N in (N, N, 2.5))", "(N in (10, 1.0, -1, 2.5))", "(T not in (T, T))",
    "(T in ('a', '', 'Ab'))", "(T like P)", "(T not ilike P)", "starts_with(T, T)", "(D O '2027-01-03')",
];
#[rustfmt::skip]
const DATE: &[&str] = &[
    "(D + I)", "(D - I)", "cast(D + interval '1 month 2 days' as date)", "cast(D - interval '1 year' as date)",
    "cast(D - interval '1 second' as date)", "cast(date_trunc('week', D) as date)",
    "cast(date_trunc('quarter', D) as date)", "coalesce(D, D)", "least(D, D)", "case when B then D else D end",
];

fn pick<'a>(rng: &mut Rng, among: &[&'a str]) -> &'a str {
    among[rng.usize(..among.len())]
}

fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

fn generate(rng: &mut Rng, kind: char, depth: usize) -> String {
    let is_leaf = depth == 0 || rng.u8(..5) == 0;
    let forms = match (kind, is_leaf, rng.u8(..10)) {
        ('I', ..) => return format!("({})", rng.i8(-3..=4)),
        ('P', ..) => return quote(pick(rng, &PATTERNS)),
        ('O', ..) => return pick(rng, &["=", "<>", "<", "<=", ">", ">="]).into(),
        ('N', true, 0) => return "null«::numeric»".into(),
        ('N', true, 1..5) => return format!("({})«::numeric»", pick(rng, &NUMBERS)),
        ('N', true, _) => return pick(rng, &["m", "n"]).into(),
        ('T', true, 0..4) => {
            return format!("«(»{}«::text collate \"C\")»", quote(pick(rng, &TEXTS)));
        }
        ('T', true, _) => return pick(rng, &["s", "t"]).into(),
        ('D', true, 0..3) => return format!("date '{}'", pick(rng, &DATES)),
        ('D', true, _) => return pick(rng, &["d", "e"]).into(),
        ('B', true, 0..3) => return pick(rng, &["true", "false", "null«::boolean»"]).into(),
        ('N', ..) => NUMBER,
        ('T', ..) => TEXT,
        ('D', ..) => DATE,
        ('B', ..) => TRUTH,
        (letter, ..) => return letter.into(),
    };
    let form =
        pick(rng, forms).chars().map(|letter| generate(rng, letter, depth.saturating_sub(1)));
    let form: String = form.collect();
    if kind == 'T' { format!("«(»{form}« collate \"C\")»") } else { form }
}

#[test]
fn values_are_those_of_postgres_whether_or_not_fields_have_types() {
    let Some(postgres) = TestDatabase::postgres() else { return };
    let mut rng = Rng::with_seed(5);
    let pools: [&[&str]; 6] = [&NUMBERS, &NUMBERS, &TEXTS, &TEXTS, &DATES, &DATES];
    let mut row =
        || pools.map(|pool| (rng.u8(..6) > 0).then(|| pick(&mut rng, pool).to_owned())).to_vec();
    let rows: Vec<_> = (0..25).map(|_| row()).collect();
    let inserted = rows.iter().map(|row| {
        let cells: Vec<_> =
            row.iter().map(|cell| cell.as_deref().map_or("NULL".into(), quote)).collect();
        format!("INSERT INTO r VALUES ({});", cells.join(", "))
    });
    postgres.execute(&format!(
        r#"CREATE TABLE r (m numeric, n numeric, s text COLLATE "C", t text COLLATE "C", d date, e date, id serial); {}"#,
        inserted.collect::<String>()
    ));
    for _ in 0..40 {
        let marked: Vec<_> =
            "NTBD".chars().cycle().take(48).map(|kind| generate(&mut rng, kind, 3)).collect();
        let list: Vec<_> = (0..)
            .zip(&marked)
            .map(|(at, it)| format!("({})::text AS c{at}", it.replace(['«', '»'], "")))
            .collect();
        let theirs = postgres.rows(&format!("SELECT {} FROM r ORDER BY id", list.join(", ")));
        for (at, marked) in marked.iter().enumerate() {
            let text: String = marked.split(['«', '»']).step_by(2).collect();
            let expected: Vec<_> =
                theirs.iter().map(|row| row[at].clone().unwrap_or("NULL".into())).collect();
            for fields in [FIELDS, FIELDS.map(|(name, _)| (name, ColumnType::TEXT))] {
                let ours =
                    values(&text, &fields, &rows).unwrap_or_else(|error| panic!("{text}: {error}"));
                for ((ours, expected), row) in ours.iter().zip(&expected).zip(&rows) {
                    assert_eq!(ours, expected, "{text} for {row:?} as {:?}", fields[0].1);
                }
            }
        }
    }
}
