//! Parquet files and workbooks as other programs write them.

use std::{fs::File, sync::Arc};

use batch_core::{
    Context,
    connector::{Input, Requirements},
};
use batch_io::{Files, Records};
use parquet::{
    data_type::{DataType, FixedLenByteArrayType, Int32Type, Int64Type, Int96, Int96Type},
    file::{metadata::KeyValue, writer::SerializedFileWriter},
    schema::parser::parse_message_type,
};
use rust_xlsxwriter::{Format, Formula, Workbook, Worksheet};

use crate::workshop::{Workshop, reading, said};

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
    write_parquet::<T>(&workshop, field, leaves, None);
    load(&workshop, "a.parquet").unwrap()
}

fn write_parquet<T: DataType>(
    workshop: &Workshop,
    field: &str,
    leaves: &[Leaf<'_, T::T>],
    metadata: Option<(&str, &str)>,
) {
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
    if let Some((key, value)) = metadata {
        writer.append_key_value_metadata(KeyValue::new(key.to_owned(), value.to_owned()));
    }
    writer.close().unwrap();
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
fn values_at_the_edges_of_their_types_are_kept() {
    let last_day = Int96::from(vec![0, 0, 5_373_484]);
    let rows = parquet::<Int96Type>("optional int96 at;", &[(&[last_day], &[1, 0], &[0, 0])]);
    assert_eq!(rows, ["9999-12-31 00:00:00", "∅"]);
    let fields = "required group g {
        required fixed_len_byte_array(2) half (FLOAT16);
        required fixed_len_byte_array(20) wide (DECIMAL(45,2));
        required fixed_len_byte_array(16) id (UUID);
    }";
    let wide = [&[0xff; 4][..], &(-10_i128.pow(30) - 1).to_be_bytes()].concat();
    let values = [vec![0, 0xbe], wide, vec![0xab; 16]].map(|bytes| [bytes.into()]);
    let leaves = values.each_ref().map(|value| (&value[..], &[0][..], &[0][..]));
    assert_eq!(
        parquet::<FixedLenByteArrayType>(fields, &leaves),
        [
            r#"{"half":-1.5,"wide":-10000000000000000000000000000.01,"id":"abababab-abab-abab-abab-abababababab"}"#
        ]
    );
}

#[test]
fn chosen_fields_are_found_behind_nested_and_empty_ones() {
    let workshop = Workshop::sqlite();
    let fields = "optional group s { required int32 a; optional int32 b; }
        optional group e { } required int32 x; required int32 y;";
    let leaves: [Leaf<'_, i32>; 4] = [
        (&[1], &[1, 0], &[0, 0]),
        (&[], &[1, 0], &[0, 0]),
        (&[3, 4], &[0, 0], &[0, 0]),
        (&[5, 6], &[0, 0], &[0, 0]),
    ];
    write_parquet::<Int32Type>(&workshop, fields, &leaves, None);
    let options = reading(|it| it.file.fields = ["y", "e", "s"].map(String::from).into());
    let source: Records = Records::from_files(Files::at(workshop.path("a.parquet")));
    workshop.run(source.with_options(options), workshop.table().key([""; 0])).unwrap();
    assert_eq!(workshop.rows("SELECT * FROM t"), [r#"5|∅|{"a":1,"b":null}"#, "6|∅|∅"]);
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
    let mut book = Workbook::new();
    let cover = book.add_worksheet().set_name("Read me").unwrap();
    cover.write_column(0, 0, ["Sales of 2031", "Exported by us"]).unwrap();
    let data = book.add_worksheet().set_name("Data").unwrap();
    data.write_row_matrix(0, 0, [["shop", "city"], ["a", "Rome"]]).unwrap();
    book.save(workshop.path("a.xlsx")).unwrap();
    let error = load(&workshop, "a.xlsx").unwrap_err();
    assert!(error.contains("looks like notes") && error.contains("\"Data\""), "{error}");
}

fn notes(workshop: &Workshop, name: &str) -> String {
    let source: Records = Records::from_files(Files::at(workshop.path(name)));
    let pinned = source.pin(&Context::detached(workshop.path("work")), &Requirements::default());
    pinned.unwrap().unwrap().manifest.notes.join("\n")
}

#[test]
fn durations_keep_their_unit() {
    // As pyarrow writes `s: duration[s], l: list<duration[ns]>, n: int64`.
    let arrow = "/////wgBAAAQAAAAAAAKAAwABgAFAAgACgAAAAABBAAMAAAACAAIAAAABAAIAAAABAAAAAMAAACoAAAAPAAA\
        AAQAAAB0////AAABAhAAAAAcAAAABAAAAAAAAAABAAAAbgAAAAgADAAIAAcACAAAAAAAAAFAAAAAqP///wAAAQwUAAAA\
        HAAAAAQAAAABAAAAFAAAAAEAAABsAAAABAAEAAQAAADU////AAABEhAAAAAYAAAABAAAAAAAAAAEAAAAaXRlbQAAAADK\
        ////AAADABAAFAAIAAYABwAMAAAAEAAQAAAAAAABEhAAAAAYAAAABAAAAAAAAAABAAAAcwAGAAgABgAGAAAAAAAAAAAA\
        AAA=";
    let workshop = Workshop::sqlite();
    let fields = "required int64 s; repeated int64 l; required int64 n;";
    let leaves: [Leaf<'_, i64>; 3] = [
        (&[90_090], &[0], &[0]),
        (&[0, 1, -60_500_000_000], &[1, 1, 1], &[0, 1, 1]),
        (&[90], &[0], &[0]),
    ];
    write_parquet::<Int64Type>(&workshop, fields, &leaves, Some(("ARROW:schema", arrow)));
    let rows = load(&workshop, "a.parquet").unwrap();
    assert_eq!(rows, [r#"PT25H1M30S|["PT0S","PT0.000000001S","PT-1M-0.5S"]|90"#]);
    let interval = [1_u32, 2, 3500].map(u32::to_le_bytes).concat().into();
    let field = "required fixed_len_byte_array(12) i (INTERVAL);";
    assert_eq!(
        parquet::<FixedLenByteArrayType>(field, &[(&[interval], &[0], &[0])]),
        ["P1M2DT3.5S"]
    );
}

#[test]
fn what_only_pandas_knows_is_noted() {
    let workshop = Workshop::sqlite();
    let frame = r#"{"index_columns":[{"kind":"range","name":"year"}],
        "columns":[{"field_name":"p","numpy_type":"period[M]"}]}"#;
    let leaves: [Leaf<'_, i64>; 1] = [(&[672], &[0], &[0])];
    write_parquet::<Int64Type>(&workshop, "required int64 p;", &leaves, Some(("pandas", frame)));
    let notes = notes(&workshop, "a.parquet");
    assert!(notes.contains("\"p\" is a pandas period[M]") && notes.contains("\"year\""), "{notes}");
}

/// A workshop with `a.xlsx`, which has two columns and what `fill` writes below their names.
fn with_sheet(fill: impl FnOnce(&mut Worksheet)) -> Workshop {
    let (workshop, mut book) = (Workshop::sqlite(), Workbook::new());
    fill(book.add_worksheet().write_row(0, 0, ["a", "b"]).unwrap());
    book.save(workshop.path("a.xlsx")).unwrap();
    workshop
}

#[test]
fn the_zero_that_stands_for_a_formulas_result_is_not_loaded() {
    let with_results = |results: [[&str; 2]; 2]| {
        let rows = results.map(|row| row.map(|it| Formula::new("=PI()").set_result(it)));
        with_sheet(|sheet| _ = sheet.write_row_matrix(1, 0, rows).unwrap())
    };
    let error = load(&with_results([["", ""], ["", ""]]), "a.xlsx").unwrap_err();
    assert!(error.contains("row 3 has a formula without a saved result"), "{error}");
    let calculated = with_results([["0", "1"], ["2", "0"]]);
    assert_eq!(load(&calculated, "a.xlsx").unwrap(), ["0|1", "2|0"]);
    assert_eq!(notes(&calculated, "a.xlsx"), "");
    let partly = notes(&with_results([["1", ""], ["2", ""]]), "a.xlsx");
    assert!(partly.contains("all formulas of a column give 0"), "{partly}");
}

#[test]
fn only_codes_are_padded() {
    let workshop = with_sheet(|sheet| {
        let [code, hours] = [r"000\-00", "000"].map(|it| Format::new().set_num_format(it));
        sheet.write_column_with_format(1, 0, [102, 1_234_567], &code).unwrap();
        sheet.write_column_with_format(1, 1, [8.0, 7.5], &hours).unwrap();
    });
    assert_eq!(load(&workshop, "a.xlsx").unwrap(), ["001-02|8", "12345-67|7.5"]);
}

#[test]
fn padded_numbers_and_early_days_are_read_as_they_were_meant() {
    let workshop = with_sheet(|sheet| {
        let [padded, day] = ["00000", "yyyy-mm-dd"].map(|it| Format::new().set_num_format(it));
        sheet.write_column_with_format(1, 0, [2134, 90210], &padded).unwrap();
        sheet.write_column_with_format(1, 1, [-18141, -1], &day).unwrap();
    });
    assert_eq!(load(&workshop, "a.xlsx").unwrap(), ["02134|1850-05-01", "90210|1899-12-30"]);
}

#[test]
fn a_column_of_the_null_type_is_text() {
    let workshop = Workshop::sqlite();
    write_parquet::<Int32Type>(
        &workshop,
        "optional int32 note (UNKNOWN);",
        &[(&[], &[0], &[0])],
        None,
    );
    assert_eq!(load(&workshop, "a.parquet").unwrap().len(), 1);
    assert_eq!(workshop.rows("SELECT type FROM pragma_table_info('t')"), ["TEXT"]);
}
