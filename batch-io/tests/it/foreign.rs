//! Parquet files and workbooks as other programs write them.

use std::{fs::File, sync::Arc};

use batch_io::{Files, Records};
use parquet::{
    data_type::{DataType, Int32Type, Int64Type, Int96, Int96Type},
    file::writer::SerializedFileWriter,
    schema::parser::parse_message_type,
};

use crate::workshop::{Workshop, said};

fn load(workshop: &Workshop, name: &str) -> Result<Vec<String>, String> {
    let source: Records = Records::from_files(Files::at(workshop.path(name)));
    workshop.run(source, workshop.table().key([""; 0])).map_err(said)?;
    Ok(workshop.rows("SELECT * FROM t ORDER BY rowid"))
}

/// Values, definition levels and repetition levels.
type Leaf<'a, V> = (&'a [V], &'a [i16], &'a [i16]);

/// Loads a file of one field.
fn parquet<T: DataType>(field: &str, leaves: &[Leaf<'_, T::T>]) -> Vec<String> {
    let workshop = Workshop::sqlite();
    let schema = Arc::new(parse_message_type(&format!("message m {{ {field} }}")).unwrap());
    let file = File::create(workshop.path("a.parquet")).unwrap();
    let mut writer = SerializedFileWriter::new(file, schema, Arc::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    for (values, defined, repeated) in leaves {
        let mut column = group.next_column().unwrap().unwrap();
        column.typed::<T>().write_batch(values, Some(defined), Some(repeated)).unwrap();
        column.close().unwrap();
    }
    group.close().unwrap();
    writer.close().unwrap();
    load(&workshop, "a.parquet").unwrap()
}

#[test]
fn nested_times_keep_their_zone_and_every_digit() {
    let field = "required group g {
        optional int64 utc (TIMESTAMP(MICROS,true));
        optional int64 fine (TIMESTAMP(NANOS,false));
        optional int64 time (TIME(NANOS,false));
    }";
    let leaves = [&[1_i64][..], &[1], &[86_400_000_000_000]].map(|it| (it, &[1][..], &[0][..]));
    assert_eq!(
        parquet::<Int64Type>(field, &leaves),
        [
            r#"{"utc":"1970-01-01T00:00:00.000001+00:00","fine":"1970-01-01 00:00:00.000000001","time":"24:00:00"}"#
        ]
    );
    let moment = Int96::from(vec![1000, 0, 2_440_588]);
    let rows = parquet::<Int96Type>("repeated int96 at;", &[(&[moment], &[1], &[0])]);
    assert_eq!(rows, [r#"["1970-01-01T00:00:00.000001"]"#]);
}

#[test]
fn lists_and_maps_tell_null_from_empty() {
    let list = "optional group l (LIST) { repeated group list { optional int32 element; } }";
    let rows = parquet::<Int32Type>(list, &[(&[7, 8], &[0, 1, 3, 2, 3], &[0, 0, 0, 1, 1])]);
    assert_eq!(rows, ["∅", "[]", "[7,null,8]"]);
    let old = "required group l (LIST) { repeated group array (LIST) { repeated int32 array; } }";
    let rows = parquet::<Int32Type>(old, &[(&[1, 2, 3], &[2, 2, 1, 2], &[0, 2, 1, 1])]);
    assert_eq!(rows, ["[[1,2],[],[3]]"]);
    let map =
        "required group m (MAP) { repeated group kv { required int32 k; optional int32 v; } }";
    let (keys, values) = (&[1, 2][..], &[5][..]);
    let rows = parquet::<Int32Type>(
        map,
        &[(keys, &[1, 1, 0], &[0, 1, 0]), (values, &[2, 1, 0], &[0, 1, 0])],
    );
    assert_eq!(rows, [r#"{"1":5,"2":null}"#, "{}"]);
}

#[test]
fn a_cover_sheet_is_not_taken_for_the_records() {
    let workshop = Workshop::sqlite();
    let mut book = rust_xlsxwriter::Workbook::new();
    let cover = book.add_worksheet().set_name("Read me").unwrap();
    cover.write_column(0, 0, ["Sales of 2031", "Exported by us"]).unwrap();
    let data = book.add_worksheet().set_name("Data").unwrap();
    data.write_row_matrix(0, 0, [["shop", "city"], ["a", "Rome"]]).unwrap();
    book.save(workshop.path("a.xlsx")).unwrap();
    let error = load(&workshop, "a.xlsx").unwrap_err();
    assert!(error.contains("looks like notes") && error.contains("\"Data\""), "{error}");
}
