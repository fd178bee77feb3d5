//! The column types of well-known Rust types.
//!
//! serde shows a `Decimal` or a `Uuid` only as a string, and tells nothing about a `None`. The
//! type's name tells more, without a dependency on its crate. The compiler may change the module
//! path in a name, so only the crate and the last segment are compared.

use std::any::type_name;

use crate::FieldType;

/// The type of a column for the Rust type with this [`type_name`], if that type is well known.
pub(super) fn field_type(name: &str) -> Option<FieldType> {
    let name = name.trim_start_matches('&').trim_start_matches("mut ");
    if name.starts_with(['[', '(']) {
        return Some(FieldType::Json);
    }
    let (path, arguments) = name.split_once('<').unwrap_or((name, ""));
    let home = path.split_once("::").map_or("core", |(home, _)| home);
    let home = if matches!(home, "alloc" | "std") { "core" } else { home };
    Some(match (home, path.rsplit("::").next()?) {
        ("core", "Option" | "Box" | "Rc" | "Arc" | "Cow" | "NonZero") => {
            return field_type(arguments.strip_suffix('>')?.trim_start_matches("'_, "));
        }
        ("core", "bool") => FieldType::Boolean,
        ("core", "i8" | "i16" | "i32" | "i64" | "isize") => FieldType::Integer,
        ("core", "u8" | "u16" | "u32" | "u64" | "usize") => FieldType::Integer,
        ("core", "f32" | "f64") => FieldType::Float,
        ("core", "str" | "String" | "char" | "PathBuf" | "IpAddr" | "Ipv4Addr" | "Ipv6Addr")
        | ("chrono", "NaiveTime") => FieldType::Text,
        ("core", "i128" | "u128") | ("rust_decimal", "Decimal") | ("bigdecimal", "BigDecimal") => {
            FieldType::Decimal
        }
        ("chrono", "NaiveDate") => FieldType::Date,
        ("chrono", "NaiveDateTime") => FieldType::Timestamp,
        ("chrono", "DateTime") => FieldType::Timestamptz,
        ("uuid", "Uuid") => FieldType::Uuid,
        ("serde_bytes", "Bytes" | "ByteBuf") | ("bytes", "Bytes") => FieldType::Bytes,
        ("core", "Vec" | "VecDeque" | "HashMap" | "HashSet" | "BTreeMap" | "BTreeSet")
        | ("serde_json", "Value" | "Map" | "RawValue") => FieldType::Json,
        _ => return None,
    })
}

/// Whether `T` is an exact decimal that serde treats as a string. The optimizer computes this.
#[inline(always)]
pub(super) fn is_decimal<T: ?Sized>() -> bool {
    is_rust_decimal::<T>() || type_name::<T>() == "bigdecimal::BigDecimal"
}

/// Whether `T` is `rust_decimal::Decimal`.
#[inline(always)]
pub(super) fn is_rust_decimal<T: ?Sized>() -> bool {
    type_name::<T>().starts_with("rust_decimal::") && type_name::<T>().ends_with("::Decimal")
}

/// Whether `T` is `U` or `Option<U>`.
#[inline(always)]
pub(super) fn is_optionally<T: ?Sized, U>() -> bool {
    typeid::of::<T>() == typeid::of::<U>() || typeid::of::<T>() == typeid::of::<Option<U>>()
}

#[cfg(test)]
mod tests {
    use std::{borrow::Cow, collections::HashMap, sync::Arc};

    use super::*;

    fn of<T: ?Sized>() -> Option<FieldType> {
        field_type(type_name::<T>())
    }

    #[test]
    fn wrappers_are_seen_through_and_a_users_own_names_are_not_known() {
        struct Decimal;
        assert_eq!(of::<Option<Cow<'static, str>>>(), Some(FieldType::Text));
        assert_eq!(of::<&Option<Arc<std::num::NonZeroU32>>>(), Some(FieldType::Integer));
        assert_eq!(of::<Option<HashMap<String, i64>>>(), Some(FieldType::Json));
        assert_eq!(of::<Option<Box<[u8]>>>(), Some(FieldType::Json));
        assert_eq!(of::<Option<rust_decimal::Decimal>>(), Some(FieldType::Decimal));
        assert_eq!(of::<Option<Decimal>>(), None);
    }
}
