//! SQLite's math functions, for a SQLite that was built without them.
//!
//! The `sqlite3` shell has them, so schemas and queries use them. The bundled SQLite can be given
//! them only by an environment variable at build time, which `cargo install` would not have.
#![allow(unsafe_code)]

use std::{
    f64::consts::PI,
    ffi::{CStr, c_int},
    ptr,
};

use batch_core::Result;
use diesel::SqliteConnection;
use libsqlite3_sys as ffi;

use self::Function::{Binary, Constant, Rounding, Unary};
use super::sqlite_error;

enum Function {
    Constant(f64),
    /// It returns an integer argument as it is.
    Rounding(fn(f64) -> f64),
    Unary(fn(f64) -> f64),
    Binary(fn(f64, f64) -> f64),
}

/// NaN stands for NULL, as it does in SQLite.
static FUNCTIONS: [(&CStr, Function); 30] = [
    (c"pi", Constant(PI)),
    (c"ceil", Rounding(f64::ceil)),
    (c"ceiling", Rounding(f64::ceil)),
    (c"floor", Rounding(f64::floor)),
    (c"trunc", Rounding(f64::trunc)),
    (c"ln", Unary(|x| positive(x).ln())),
    (c"log", Unary(|x| positive(x).log10())),
    (c"log10", Unary(|x| positive(x).log10())),
    (c"log2", Unary(|x| positive(x).log2())),
    (c"log", Binary(|base, x| positive(x).ln() / positive(base.ln()))),
    (c"exp", Unary(f64::exp)),
    (c"pow", Binary(f64::powf)),
    (c"power", Binary(f64::powf)),
    (c"mod", Binary(|x, y| x % y)),
    (c"sqrt", Unary(f64::sqrt)),
    (c"acos", Unary(f64::acos)),
    (c"asin", Unary(f64::asin)),
    (c"atan", Unary(f64::atan)),
    (c"atan2", Binary(f64::atan2)),
    (c"cos", Unary(f64::cos)),
    (c"sin", Unary(f64::sin)),
    (c"tan", Unary(f64::tan)),
    (c"cosh", Unary(f64::cosh)),
    (c"sinh", Unary(f64::sinh)),
    (c"tanh", Unary(f64::tanh)),
    (c"acosh", Unary(|x| acosh(x))),
    (c"asinh", Unary(|x| asinh(x))),
    (c"atanh", Unary(|x| atanh(x))),
    (c"radians", Unary(|x| x * (PI / 180.0))),
    (c"degrees", Unary(|x| x * (180.0 / PI))),
];

// Rust's own versions of these differ from C's in the last digit, and an index on one of them must
// get the value that the shell would compute.
unsafe extern "C" {
    safe fn acosh(x: f64) -> f64;
    safe fn asinh(x: f64) -> f64;
    safe fn atanh(x: f64) -> f64;
}

fn positive(x: f64) -> f64 {
    if x > 0.0 { x } else { f64::NAN }
}

impl Function {
    fn arguments(&self) -> c_int {
        match self {
            Constant(_) => 0,
            Rounding(_) | Unary(_) => 1,
            Binary(_) => 2,
        }
    }
}

/// Adds the functions to a connection that has not yet read its schema.
pub(super) fn register(connection: &mut SqliteConnection) -> Result<()> {
    // SAFETY: it only reads the name.
    if unsafe { ffi::sqlite3_compileoption_used(c"ENABLE_MATH_FUNCTIONS".as_ptr()) } != 0 {
        return Ok(());
    }
    // Only functions with these flags may stand in an index, a generated column or any schema.
    let flags = ffi::SQLITE_UTF8 | ffi::SQLITE_DETERMINISTIC | ffi::SQLITE_INNOCUOUS;
    for (name, function) in &FUNCTIONS {
        // SAFETY: the handle is open and ours alone, and `function` is static and only ever read.
        let code = unsafe {
            connection.with_raw_connection(|handle| {
                ffi::sqlite3_create_function_v2(
                    handle,
                    name.as_ptr(),
                    function.arguments(),
                    flags,
                    ptr::from_ref(function).cast_mut().cast(),
                    Some(call),
                    None,
                    None,
                    None,
                )
            })
        };
        if code != ffi::SQLITE_OK {
            return Err(sqlite_error(code, format!("cannot add the function {name:?} to SQLite")));
        }
    }
    Ok(())
}

/// Leaves the result NULL if an argument is not a number.
unsafe extern "C" fn call(
    context: *mut ffi::sqlite3_context,
    _count: c_int,
    arguments: *mut *mut ffi::sqlite3_value,
) {
    // SAFETY: SQLite passes the `Function` that was registered, and as many arguments as it takes.
    unsafe {
        let kind = |at| ffi::sqlite3_value_numeric_type(*arguments.add(at));
        let number = |at| {
            matches!(kind(at), ffi::SQLITE_INTEGER | ffi::SQLITE_FLOAT)
                .then(|| ffi::sqlite3_value_double(*arguments.add(at)))
        };
        let result = match &*ffi::sqlite3_user_data(context).cast::<Function>() {
            Constant(value) => Some(*value),
            Rounding(_) if kind(0) == ffi::SQLITE_INTEGER => {
                return ffi::sqlite3_result_int64(context, ffi::sqlite3_value_int64(*arguments));
            }
            Rounding(function) | Unary(function) => number(0).map(function),
            Binary(function) => number(0).zip(number(1)).map(|(x, y)| function(x, y)),
        };
        if let Some(result) = result {
            ffi::sqlite3_result_double(context, result);
        }
    }
}
