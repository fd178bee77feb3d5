//! The values that one column has in a batch of rows.

use arrow_array::{
    Array, BinaryViewArray, BooleanArray, FixedSizeBinaryArray, Float32Array, Float64Array,
    Int32Array, Int64Array, StringViewArray, cast::AsArray,
};
use arrow_buffer::NullBuffer;
use arrow_schema::DataType;

use super::meaning::Meaning;
use crate::Cell;

/// An array of physical values with their meaning. It is downcast once, and not for each value.
pub(super) struct Column {
    meaning: Meaning,
    nulls: Option<NullBuffer>,
    values: Values,
}

enum Values {
    Booleans(BooleanArray),
    Narrow(Int32Array),
    Wide(Int64Array),
    Floats(Float32Array),
    Doubles(Float64Array),
    Bytes(BinaryViewArray),
    Texts(StringViewArray),
    Fixed(FixedSizeBinaryArray),
}

impl Column {
    /// Gives nothing if the array is not of a physical type.
    pub(super) fn new(array: &dyn Array, meaning: Meaning) -> Option<Self> {
        let values = match array.data_type() {
            DataType::Boolean => Values::Booleans(array.as_boolean().clone()),
            DataType::Int32 => Values::Narrow(array.as_primitive().clone()),
            DataType::Int64 => Values::Wide(array.as_primitive().clone()),
            DataType::Float32 => Values::Floats(array.as_primitive().clone()),
            DataType::Float64 => Values::Doubles(array.as_primitive().clone()),
            DataType::Utf8View => Values::Texts(array.as_string_view().clone()),
            DataType::FixedSizeBinary(_) => Values::Fixed(array.as_fixed_size_binary().clone()),
            _ => {
                let bytes = array.as_binary_view_opt()?;
                // UTF-8 is checked here, since the thread that takes the cells has more to do.
                let is_text = matches!(meaning, Meaning::Text | Meaning::MaybeText);
                let texts = is_text.then(|| bytes.clone().to_string_view().ok()).flatten();
                texts.map_or_else(|| Values::Bytes(bytes.clone()), Values::Texts)
            }
        };
        Some(Self { meaning, nulls: array.nulls().cloned(), values })
    }

    /// The value in a row, unless it is not what the column means.
    #[inline(always)]
    pub(super) fn cell(&self, row: usize) -> Option<Cell<'_>> {
        let meaning = self.meaning;
        match &self.values {
            _ if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) => Some(Cell::Null),
            Values::Booleans(all) => Some(Cell::Boolean(all.value(row))),
            Values::Narrow(all) if meaning == Meaning::Unsigned => {
                Some(Cell::Integer((all.value(row) as u32).into()))
            }
            Values::Narrow(all) => meaning.of_integer(all.value(row).into()),
            Values::Wide(all) => meaning.of_integer(all.value(row)),
            Values::Floats(all) => Some(Cell::from_f32(all.value(row))),
            Values::Doubles(all) => Some(Cell::Float(all.value(row))),
            Values::Bytes(all) => meaning.of_bytes(all.value(row)),
            Values::Texts(all) => Some(Cell::text(all.value(row))),
            Values::Fixed(all) => meaning.of_bytes(all.value(row)),
        }
    }
}
