//! The functions that are NULL when an argument is.

pub(super) mod date_time;
mod text;

use batch_core::Result;

use super::{
    EvalError,
    Type::{self, Boolean, Date, DateTime, Integer, Number, Text},
    node::Evaluated,
    number::{self, Rounding},
};
use crate::{Cell, value::check_date_format};

/// The longest text that a function makes.
pub(super) const MAX_TEXT_BYTES: usize = 64 << 20;

/// Arguments that were left out are NULL.
pub(super) type Apply = for<'a> fn([Cell<'a>; 3]) -> Evaluated<'a>;
type Check = fn(&str) -> Result<()>;

pub(super) struct Function {
    pub(super) name: &'static str,
    pub(super) takes: &'static [Type],
    pub(super) required: usize,
    pub(super) returns: Type,
    /// An argument whose type the result has, in place of `returns`.
    pub(super) like: Option<usize>,
    pub(super) apply: Apply,
    /// An argument that is checked beforehand if it is constant.
    pub(super) checks: Option<(usize, Check)>,
}

const fn function(
    name: &'static str,
    takes: &'static [Type],
    kind: Type,
    apply: Apply,
) -> Function {
    Function { name, takes, required: takes.len(), returns: kind, like: None, apply, checks: None }
}

impl Function {
    const fn last_optional(self) -> Self {
        Self { required: self.required - 1, ..self }
    }

    const fn like(self, argument: usize) -> Self {
        Self { like: Some(argument), ..self }
    }

    const fn checking(self, argument: usize, check: Check) -> Self {
        Self { checks: Some((argument, check)), ..self }
    }
}

pub(super) fn too_long() -> EvalError {
    format!("a text would be longer than {} MB", MAX_TEXT_BYTES >> 20)
}

#[rustfmt::skip]
pub(super) const CATALOG: &[Function] = &[
    function("LIKE", &[Text, Text, Text], Boolean, text::like).last_optional(),
    function("ILIKE", &[Text, Text, Text], Boolean, text::like_in_any_case).last_optional(),
    function("upper", &[Text], Text, text::upper),
    function("lower", &[Text], Text, text::lower),
    function("length", &[Text], Integer, text::length),
    function("char_length", &[Text], Integer, text::length),
    function("trim", &[Text, Text], Text, text::trim::<true, true>).last_optional(),
    function("btrim", &[Text, Text], Text, text::trim::<true, true>).last_optional(),
    function("ltrim", &[Text, Text], Text, text::trim::<true, false>).last_optional(),
    function("rtrim", &[Text, Text], Text, text::trim::<false, true>).last_optional(),
    function("substr", &[Text, Number, Number], Text, text::substring).last_optional(),
    function("left", &[Text, Number], Text, text::left),
    function("right", &[Text, Number], Text, text::right),
    function("lpad", &[Text, Number, Text], Text, text::pad::<true>).last_optional(),
    function("rpad", &[Text, Number, Text], Text, text::pad::<false>).last_optional(),
    function("replace", &[Text, Text, Text], Text, text::replace),
    function("strpos", &[Text, Text], Integer, text::position),
    function("split_part", &[Text, Text, Number], Text, text::split_part),
    function("starts_with", &[Text, Text], Boolean, text::starts_with),

    function("abs", &[Number], Number, absolute).like(0),
    function("sign", &[Number], Integer, |[x, ..]| Ok(Cell::Integer(number::sign(&x)? as i64))),
    function("round", &[Number, Number], Number, |[x, n, _]| Rounding::Nearest.round(&x, &n)).last_optional(),
    function("trunc", &[Number, Number], Number, |[x, n, _]| Rounding::TowardsZero.round(&x, &n)).last_optional(),
    function("floor", &[Number], Number, |[x, n, _]| Rounding::Down.round(&x, &n)),
    function("ceil", &[Number], Number, |[x, n, _]| Rounding::Up.round(&x, &n)),
    function("ceiling", &[Number], Number, |[x, n, _]| Rounding::Up.round(&x, &n)),
    function("mod", &[Number, Number], Number, |[a, b, _]| number::remainder(&a, &b)),
    function("div", &[Number, Number], Integer, |[a, b, n]| Rounding::TowardsZero.divide(&a, &b, &n)),

    function("year", &[DateTime], Integer, |[at, ..]| date_time::part("year", &at)),
    function("month", &[DateTime], Integer, |[at, ..]| date_time::part("month", &at)),
    function("day", &[DateTime], Integer, |[at, ..]| date_time::part("day", &at)),
    function("date_part", &[Text, DateTime], Number, |[unit, at, _]| date_time::part(text::of(&unit), &at)).checking(0, date_time::check_part),
    function("date_trunc", &[Text, DateTime], DateTime, date_time::truncate).like(1).checking(0, date_time::check_unit),
    function("make_date", &[Number, Number, Number], Date, date_time::make_date),
    function("format_date", &[DateTime, Text], Text, date_time::format).checking(1, check_date_format),
    function("parse_date", &[Text, Text], Date, date_time::parse::<false>).checking(1, check_date_format),
    function("parse_timestamp", &[Text, Text], Type::Timestamp, date_time::parse::<true>).checking(1, check_date_format),
];

fn absolute([value, ..]: [Cell<'_>; 3]) -> Evaluated<'_> {
    if number::sign(&value)?.is_lt() {
        number::subtract(&Cell::Integer(0), &value)
    } else {
        Ok(value)
    }
}
