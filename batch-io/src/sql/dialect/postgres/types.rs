//! PostgreSQL's types, and how each one travels.

use std::sync::Arc;

use batch_core::schema::{ColumnType, Fold};
use serde::Deserialize;

use super::{
    sequence::Sequence,
    shape::{Scalar, Shape, TypeId},
    wire::Wire,
};
use crate::sql::catalog::{Conversion, TableColumn};

pub(super) const CHAR: u32 = 18;
pub(super) const NAME: u32 = 19;
const JSON: u32 = 114;
const MONEY: u32 = 790;
const BPCHAR: u32 = 1042;
const JSONB: u32 = 3802;

/// A column's type as the catalogue has it. For a domain, it is the type beneath.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Type {
    oid: u32,
    modifier: i32,
    /// The type's name with and without the modifier.
    declared: String,
    bare: String,
    is_enum: bool,
    is_citext: bool,
    /// The type's own `=`, with its schema, if the type is not built in.
    equality: Option<String>,
    money_scale: Option<i16>,
    /// The column's own type id and modifier, which show if it has been altered.
    pub(super) stamp: String,
    /// Whether blank text is one of its values, and so not NULL.
    pub(super) has_blank: bool,
    /// The type's structure, if only the server reads its values.
    #[serde(skip)]
    pub(super) shape: Option<Shape>,
    /// The sequence that fills the column.
    pub(super) sequence: Option<Sequence>,
}

impl Type {
    /// The type with this id and name, and no modifier.
    pub(super) fn new(oid: u32, name: &str) -> Self {
        Self { oid, modifier: -1, declared: name.into(), bare: name.into(), ..Self::default() }
    }

    /// The type of a new column.
    pub(super) fn for_kind(kind: ColumnType) -> Self {
        let (oid, name) = match kind {
            ColumnType::Boolean => (Wire::Bool as u32, "boolean"),
            ColumnType::Integer { .. } => (Wire::Int8 as u32, "bigint"),
            ColumnType::Decimal { .. } => (Wire::Numeric as u32, "numeric"),
            ColumnType::Float { .. } => (Wire::Float8 as u32, "double precision"),
            ColumnType::Text { .. } | ColumnType::Any => (Wire::Text as u32, "text"),
            ColumnType::Date => (Wire::Date as u32, "date"),
            ColumnType::Timestamp { .. } => (Wire::Timestamp as u32, "timestamp"),
            ColumnType::Instant { .. } => (Wire::Timestamptz as u32, "timestamptz"),
            ColumnType::Bytes => (Wire::Bytea as u32, "bytea"),
            ColumnType::Uuid => (Wire::Uuid as u32, "uuid"),
            ColumnType::Json => (JSONB, "jsonb"),
        };
        Self::new(oid, name)
    }

    pub(super) fn into_column(self, name: &str) -> TableColumn {
        let column = TableColumn::new(name, &self.declared, self.kind(), self.conversion());
        let fold = match self.oid {
            BPCHAR => Fold::TrailingSpaces,
            _ if self.is_citext => Fold::Case,
            _ => Fold::Exact,
        };
        TableColumn { fold, native: Some(Arc::new(self)), ..column }
    }

    /// The format in which the server itself sends its values, if we read that.
    fn own_wire(&self) -> Option<Wire> {
        Wire::of(self.oid).filter(|wire| *wire != Wire::Xid)
    }

    /// The format in which its values travel.
    pub(super) fn wire(&self) -> Wire {
        if self.oid == MONEY { Wire::Numeric } else { self.own_wire().unwrap_or(Wire::Text) }
    }

    /// Whether a binary COPY takes its values as [`Self::wire`] has them.
    pub(super) fn copies(&self) -> bool {
        self.own_wire().is_some() || self.is_enum || self.is_citext
    }

    pub(super) fn conversion(&self) -> Conversion {
        match self.own_wire() {
            None if self.oid == MONEY => Conversion::Money,
            None if !self.is_citext => Conversion::ServerParsed,
            None | Some(Wire::Text) => Conversion::NoNul,
            Some(Wire::Numeric) => Conversion::Numeric,
            Some(_) => Conversion::Plain,
        }
    }

    pub(super) fn id(&self) -> TypeId {
        (self.oid, self.modifier)
    }

    pub(super) fn scalar(&self) -> Scalar {
        let kind = self.kind();
        let is_bounded = kind == ColumnType::Any && self.modifier >= 0;
        Scalar {
            oid: self.oid,
            kind,
            declared: self.declared.clone(),
            unbounded: is_bounded.then(|| self.bare.clone()),
            money_mark: None,
        }
    }

    pub(super) fn kind(&self) -> ColumnType {
        // Lengths are stored with the 4 bytes of a value's header.
        let size = u32::try_from(self.modifier - 4).ok();
        let precision = u8::try_from(self.modifier).unwrap_or(6);
        let decimal = |bounds| ColumnType::Decimal { bounds, significant: None };
        match (self.oid, self.own_wire()) {
            (JSON | JSONB, _) => ColumnType::Json,
            (MONEY, _) => decimal(self.money_scale.map(|scale| (19, scale))),
            // A cast to either of these two cuts.
            (CHAR, _) => ColumnType::Text { length: Some(1) },
            (NAME, _) => ColumnType::Text { length: Some(63) },
            (_, Some(Wire::Bool)) => ColumnType::Boolean,
            (_, Some(Wire::Int2)) => ColumnType::Integer { bits: 16 },
            (_, Some(Wire::Int4)) => ColumnType::Integer { bits: 32 },
            (_, Some(Wire::Int8)) => ColumnType::INTEGER,
            (_, Some(Wire::Float4)) => ColumnType::Float { bits: 32 },
            (_, Some(Wire::Float8)) => ColumnType::FLOAT,
            // The scale is a signed number of 11 bits.
            (_, Some(Wire::Numeric)) => {
                decimal(size.map(|size| ((size >> 16) as u16, (size as i16) << 5 >> 5)))
            }
            (_, Some(Wire::Text)) => ColumnType::Text { length: size },
            (_, Some(Wire::Bytea)) => ColumnType::Bytes,
            (_, Some(Wire::Date)) => ColumnType::Date,
            (_, Some(Wire::Timestamp)) => ColumnType::Timestamp { precision },
            (_, Some(Wire::Timestamptz)) => ColumnType::Instant { precision },
            (_, Some(Wire::Uuid)) => ColumnType::Uuid,
            _ if self.is_enum || self.is_citext => ColumnType::TEXT,
            _ => ColumnType::Any,
        }
    }

    /// The value `sql`, of this type, in a format that we read.
    pub(super) fn readable(&self, sql: &str) -> String {
        match self.wire() {
            _ if self.own_wire().is_some() => sql.to_owned(),
            Wire::Numeric => format!("{sql}::numeric"),
            // Unlike a cast to text, this spells a value as the server prints it.
            _ => format!("CASE WHEN num_nulls({sql}) = 0 THEN concat({sql}) END"),
        }
    }

    /// The condition that the column `stored` equals `value`, which is of this type already.
    pub(super) fn equals(&self, stored: &str, value: &str) -> String {
        match &self.equality {
            // A bare `=` finds no operator for a domain over an enum. For a type whose schema is not
            // in the search path, it may find that of `text`.
            Some(operator) => format!("{} {operator} {value}", self.typed(stored)),
            None => format!("{stored} = {value}"),
        }
    }

    /// The value `sql`, which came as [`Self::wire`] has it, as this type. The cast has no length, so
    /// it cuts nothing.
    pub(super) fn typed(&self, sql: &str) -> String {
        let needs_cast = self.own_wire().is_none() || matches!(self.oid, JSON | BPCHAR);
        if needs_cast { format!("{sql}::{}", self.bare) } else { sql.to_owned() }
    }
}

impl TableColumn {
    pub(super) fn postgres(&self) -> &Type {
        let native = self.native.as_deref().and_then(|native| native.downcast_ref());
        native.expect("a PostgreSQL table has only PostgreSQL columns")
    }
}
