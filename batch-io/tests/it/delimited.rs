//! Delimited text as people save it.

use batch_io::{Header, Quotes, ReadOptions};

use crate::workshop::{Workshop, changed, reading, said};

fn load(bytes: impl AsRef<[u8]>) -> Result<Vec<String>, String> {
    Workshop::sqlite().load(bytes, ReadOptions::default())
}

#[test]
fn every_usual_way_to_save_a_file_gives_the_same_rows() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let clean = "id,name,amount,day\n1,\"a, b\",1234.5,2031-01-14\n2,café,0.25,2031-02-03\n";
    let variants = [
        clean.into(),
        clean.replace('\n', "\r\n").into(),
        clean.replace('\n', "\r").into(),
        clean.trim_end().into(),
        clean.replace('\n', ",\n").into(),
        clean.replace('\n', "\n\n,,,\n").into(),
        format!("\u{feff}{clean}").into(),
        utf16(&format!("\u{feff}{clean}")),
        format!("Monthly report\n\n# made by hand, do not edit\n{clean}").into(),
        format!("Report,,,\n{clean}").into(),
        format!("Account,Main\n\n{clean}").into(),
        format!("{clean}\x1a").into(),
        clean.replacen('\n', "\n--,----,------,---\n", 1).into(),
        "sep=;\nID;name;amount;day\n1;a, b;1.234,5;14.01.2031\n2;café;0,25;03.02.2031\n".into(),
        "id\tname\tamount\tday\n1\ta, b\t1,234.5\t1/14/2031\n2\tcafé\t0.25\t2/3/2031\n".into(),
        " id | name | amount | day \n 1 |a, b| 1 234.5 |14/01/2031\n 2 |café| .25 |03/02/2031\n"
            .into(),
    ];
    for variant in variants {
        let rows = load(&variant)
            .unwrap_or_else(|error| panic!("{error}: {}", String::from_utf8_lossy(&variant)));
        assert_eq!(
            rows,
            ["1|a, b|1234.5|2031-01-14", "2|café|0.25|2031-02-03"],
            "{}",
            String::from_utf8_lossy(&variant)
        );
    }
}

#[test]
fn a_delimiter_inside_values_is_not_taken_for_the_files() {
    let workshop = Workshop::sqlite();
    let source = workshop.csv("title\nsalt &amp; vinegar\nbread &amp; jam");
    workshop.run(source, workshop.table().key([""; 0])).unwrap();
    assert_eq!(workshop.rows("SELECT title FROM t"), ["salt &amp; vinegar", "bread &amp; jam"]);
    assert_eq!(
        load("id,tags\n1,red;green;blue\n2,oak;ash;elm").unwrap(),
        ["1|red;green;blue", "2|oak;ash;elm"]
    );
}

#[test]
fn a_file_that_cannot_be_read_names_its_line() {
    let error = load(b"id,word\n1,plain\n2,caf\xe9\n").unwrap_err();
    assert!(
        error.contains("line 3 is not valid UTF-8") && error.contains("option `encoding"),
        "{error}"
    );
    let error = load("id,note\n1,fine\n2,\"never closed\n3,fine\n").unwrap_err();
    assert!(error.contains("line 3: a quote opens here and is never closed"), "{error}");
    let named = |encoding: &str| reading(|it| it.file.encoding = Some(encoding.into()));
    assert_eq!(
        Workshop::sqlite().load(b"id,word\n2,caf\xe9\n", named("windows-1252")).unwrap(),
        ["2|café"]
    );
    let error = Workshop::sqlite().load(b"id,word\n1,a\n2,\x81", named("shift_jis")).unwrap_err();
    assert!(error.contains("line 3 is not valid Shift_JIS"), "{error}");
}

#[test]
fn a_late_value_decides_for_the_whole_column() {
    let plain: String = (1..=150_000).map(|id| format!("{id},{id},01/02/2031\n")).collect();
    let workshop = Workshop::sqlite();
    workshop
        .load(format!("id,n,day\n{plain}007,1.5,13/02/2031\n"), ReadOptions::default())
        .unwrap();
    let rows =
        workshop.rows("SELECT id, typeof(id), n, day FROM t WHERE id IN ('007', '7') ORDER BY id");
    assert_eq!(rows, ["007|text|1.5|2031-02-13", "7|text|7|2031-02-01"]);
}

#[test]
fn an_ambiguous_value_for_a_typed_column_names_the_option() {
    let workshop = Workshop::sqlite().tolerant();
    workshop.db.execute("CREATE TABLE t (id integer PRIMARY KEY, n numeric, day date)");
    let text = "id,n,day\n1,\"1,250\",\n2,8,03/04/2031\n3,9,2031-01-01\n4,1,,x\n";
    assert_eq!(workshop.load(text, ReadOptions::default()).unwrap(), ["3|9|2031-01-01"]);
    let rejects = workshop.rejects();
    assert!(
        rejects[0].starts_with("line 2: column n") && rejects[0].contains("`thousands_mark`"),
        "{rejects:?}"
    );
    assert!(
        rejects[1].starts_with("line 3: column day") && rejects[1].contains("`date_format`"),
        "{rejects:?}"
    );
    assert_eq!(rejects[2], "line 5: it has 4 fields, not 3");
}

#[test]
fn empty_and_repeated_headers_get_names_of_their_own() {
    let workshop = Workshop::sqlite();
    let report =
        workshop.run(workshop.csv("id,note,Note,,\n1,a,b,c,\n"), workshop.table()).unwrap();
    assert_eq!(
        workshop.rows("SELECT name FROM pragma_table_info('t')"),
        ["id", "note", "Note_2", "column_4"]
    );
    assert!(
        report.notes.iter().any(|note| note.contains("is called Note_2")),
        "{:?}",
        report.notes
    );
}

#[test]
fn named_fields_never_swallow_a_record_or_load_a_header() {
    let load = |text: &str, header| {
        Workshop::sqlite().load(
            text,
            reading(|it| {
                it.file.fields = vec!["id".into(), "word".into()];
                it.file.header = header;
            }),
        )
    };
    assert_eq!(load("1,a\n2,b\n", Header::Detect).unwrap(), ["1|a", "2|b"]);
    assert_eq!(load("ID,Word\n2,b\n", Header::Detect).unwrap(), ["2|b"]);
    assert!(load("nr,wort\n2,b\n", Header::Detect).unwrap_err().contains("option `no_header"));
    assert_eq!(load("nr,wort\n2,b\n", Header::Line(1)).unwrap(), ["2|b"]);
}

/// The rows of a file without a key, in its order.
fn append(text: &str, options: ReadOptions) -> Result<Vec<String>, String> {
    let workshop = Workshop::sqlite();
    let source = workshop.csv(text).with_options(options);
    workshop.run(source, workshop.table().key([""; 0])).map_err(said)?;
    Ok(workshop.rows("SELECT * FROM t ORDER BY rowid"))
}

fn footer(lines: u16) -> ReadOptions {
    reading(|it| it.file.footer_lines = Some(lines))
}

#[test]
fn spaces_are_padding_only_where_the_whole_file_has_them() {
    let rows = |text| append(text, ReadOptions::default()).unwrap();
    assert_eq!(rows("a, b, c\n1, \"x,y\",  z\n2, , w\n3, v,\n"), ["1|x,y| z", "2|∅|w", "3|v|∅"]);
    assert_eq!(rows("name  | city\nAnna  | Rome \nBo    |      \n"), ["Anna|Rome", "Bo|∅"]);
    assert_eq!(rows("a, b, c\n1, x,\"y, z\"\n2, v, w\n"), ["1|x|y, z", "2|v|w"]);
    assert_eq!(rows("a, b, c\n1,x, \"y, z\"\n2, v, w\n"), ["1|x|y, z", "2| v| w"]);
    assert_eq!(rows("a,b\n1, x\n2, y\n"), ["1| x", "2| y"]);
    let headerless = reading(|it| it.file.header = Header::None);
    assert_eq!(append("1, x\n2, y\n", headerless).unwrap(), ["1|x", "2|y"]);
}

#[test]
fn a_footer_is_neither_loaded_nor_dropped_unasked() {
    let (numbered, named) = ("id,name,n\n1,a,10\n2,b,20.5\n", "name,city,n\nx,a,10\ny,b,20.5\n");
    let files = [
        (numbered, "Total,,30.5\n", 1),
        (numbered, ",,30.5\n", 1),
        (numbered, ",Grand total,31\n,,\n", 1),
        (numbered, "Closing balance,,99\n", 1),
        (numbered, "Summe,,30.5\nSource: our own books\n\n\"* in\neuros\",,\n", 4),
        (named, "TOTAL:,,30.5", 1),
        ("shop,city,n\nx,a,1\ny,b,2\nz,c,4\n", "All shops,,7\r\n", 1),
        (named, "Source: our own books,,\n", 1),
        (named, "End of report,,\n", 1),
        ("shop;n\nx;1.000,5\ny;2\n", "Total;1.002,5\n", 1),
        ("day,shop,n\n2031-01-01,a,1\n2031-01-02,b,2\n2031-01-03,c,4\n", "2031-01-31,Sum,7\n", 1),
        ("shop,n,m\nx,1,0.5\ny,2,3\nz,4,1\n", "All,7,4.5\n", 1),
        ("no,text,n,left\n1,a,1,9\n2,b,1,8\n3,c,1,7\n4,d,1,6\n5,e,1,5\n", ",Carried over,,5\n", 1),
    ];
    for (records, ending, lines) in files {
        let (text, line) = (format!("{records}{ending}"), records.lines().count() + 1);
        let error = append(&text, ReadOptions::default()).unwrap_err();
        assert!(error.contains(&format!("line {line} looks like a total")), "{text}: {error}");
        assert!(
            error.contains(&format!("option `footer_lines = {lines}` leaves")),
            "{text}: {error}"
        );
        assert_eq!(append(&text, footer(lines)), append(records, ReadOptions::default()));
    }
    assert_eq!(append(&format!("{numbered}Total,,30.5\n"), footer(0)).unwrap().len(), 3);
}

#[test]
fn an_ordinary_last_record_is_no_footer() {
    for text in [
        "id,name,n\n1,a,10\n2,b,20\n3,Total,30\n",
        "id,name,n\n1,a,10\n2,b,20\n3,,\n",
        "id,name,n\n1,a,10\n2,b,20\nX9,,\n",
        "firm,city,n\nShell,London,10\nEni,Rome,20\nTotal,Paris,50\n",
        "firm,n\nShell,10\nEni,20\nTotal,15\n",
        "film,year\nAlien,1979\nHeat,1995\nTotal Recall,1990\n",
        "name,city\nAnna,Rome\nBo,Oslo\nMary Ann Lee,\n",
        "name,n,note\na,1,x\nb,2,y\nc,3,\n",
        "sex,n\nTotal,10\nMen,4\nTotal,20\n",
    ] {
        assert_eq!(append(text, ReadOptions::default()).map(|rows| rows.len()), Ok(3), "{text}");
    }
}

#[test]
fn a_footer_that_is_a_reject_anyway_is_told_its_option() {
    let error = load("id,n\n1,5\n2,6\n(2 rows)\n").unwrap_err();
    assert!(
        error.contains(
            "line 4: it has 1 field, not 2; if it is a footer, option `footer_lines = 1`"
        ),
        "{error}"
    );
}

#[test]
fn a_footer_is_found_wherever_a_block_ends() {
    let row = |id: usize| format!("{id},{}\n", "x".repeat(1016));
    for rows in 10_000 + 1024..10_000 + 1027 {
        let text =
            format!("id,word\n{}Total,\nBy us,\n", (10_000..rows).map(row).collect::<String>());
        assert!(load(&text).unwrap_err().contains("option `footer_lines = 2` leaves"));
        let workshop = Workshop::sqlite();
        let report = workshop.run(workshop.csv(&text).with_options(footer(2)), workshop.table());
        let notes = report.unwrap().notes;
        assert!(notes.iter().any(|note| note == "footer lines left out: 2"), "{notes:?}");
        let stored = workshop.rows("SELECT count(*), max(typeof(id)) FROM t");
        assert_eq!(stored, [format!("{}|integer", rows - 10_000)]);
    }
}

#[test]
fn a_header_that_comes_again_is_a_reject() {
    let text = "id,word\na,b\nid,word\nc,d\n";
    assert!(load(text).unwrap_err().contains("line 3: it repeats the header"));
    assert!(load("\u{feff}id,word\na,b\n\u{feff}id,word\n").unwrap_err().contains("it repeats"));
    let named = reading(|it| it.file.header = Header::Line(1));
    assert!(append(text, named.clone()).unwrap_err().contains("it repeats"));
    let unguessed = changed(named, |it| it.file.footer_lines = Some(0));
    assert_eq!(append(text, unguessed).unwrap(), ["a|b", "id|word", "c|d"]);
}

#[test]
fn a_key_is_an_integer_if_all_its_decimals_are_zeros() {
    assert_eq!(load("id,n\n10.0,a\n9.0,b\n").unwrap(), ["9|b", "10|a"]);
    assert_eq!(load("id;n\n10,00;a\n9;b\n").unwrap(), ["9|b", "10|a"]);
    assert_eq!(load("id,n\n1.0,a\n1.1,b\n1.10,c\n").unwrap(), ["1.0|a", "1.1|b", "1.10|c"]);
}

#[test]
fn an_accountants_signs_are_read_where_they_mark_no_code() {
    let rows = load("id;n;code\n1;1.200,50-;(1)\n2;(3);2-\n3;+4,75;+49\n").unwrap();
    assert_eq!(rows, ["1|-1200.5|(1)", "2|-3|2-", "3|4.75|+49"]);
    let workshop = Workshop::sqlite();
    workshop.db.execute("CREATE TABLE t (id integer PRIMARY KEY, n numeric)");
    let rows = workshop.load("id,n\n1,(12)\n2,7-\n", ReadOptions::default());
    assert_eq!(rows.unwrap(), ["1|-12", "2|-7"]);
}

#[test]
fn a_year_of_two_digits_asks_for_its_format() {
    let workshop = Workshop::sqlite();
    workshop.db.execute("CREATE TABLE t (id integer PRIMARY KEY, day date)");
    let text = "id,day\n1,31.01.26\n";
    assert!(workshop.load(text, ReadOptions::default()).unwrap_err().contains("`date_format`"));
    let options = reading(|it| it.spelling.date_format = Some("%d.%m.%y".into()));
    assert_eq!(workshop.load(text, options).unwrap(), ["1|2026-01-31"]);
}

#[test]
fn subtotals_between_the_records_are_rejects() {
    let file = |[north, south, all]: [&str; 3]| {
        format!(
            "region,shop,n\nN,a,1.5\nN,b,2\n{north},3.5\nS,Total Wine,4\n{south},4\nW,d,1\n{all},8.5\n"
        )
    };
    for labels in [
        ["Subtotal,", "Subtotal,", "Total,"],
        ["N Total,", "S Total,", "Grand Total,"],
        [",SUMME", ",SUMME", "Gesamt,"],
        ["Итого,", "Итого,", "Всего,"],
        [",", ",", ","],
    ] {
        let (text, workshop) = (file(labels), Workshop::sqlite().tolerant());
        let error = append(&text, ReadOptions::default()).unwrap_err();
        assert!(error.contains("line 4: it looks like a subtotal"), "{text}: {error}");
        workshop.run(workshop.csv(&text), workshop.table().key([""; 0])).unwrap();
        assert_eq!(workshop.rows("SELECT count(*), sum(n) FROM t"), ["4|8.5"], "{text}");
        assert_eq!(workshop.rejects().len(), 3);
        assert_eq!(append(&text, footer(0)).unwrap().len(), 7);
    }
}

#[test]
fn a_category_called_total_is_no_subtotal() {
    for text in [
        "year,sex,n\n2030,Men,1\n2030,Women,2\n2030,Total,3\n2031,Men,4\n",
        "firm,city,n\nShell,London,1\nEni,Rome,2\nTotal,Paris,3\nBP,London,4\n",
        "a,b,c\n1,1,5\n2,2,5\n,3,5\n4,4,5\n",
        "plan,seats,price\na,1,10\nb,2,20\nc,2,20\nd,5,50\n",
        "firm,city,n\nShell,London,1\nEni,Rome,2\nTotal Wine,,9\nBP,London,4\n",
    ] {
        assert_eq!(append(text, ReadOptions::default()).map(|rows| rows.len()), Ok(4), "{text}");
    }
}

#[test]
fn a_row_of_units_is_a_reject_but_missing_values_are_not() {
    let file = |row| format!("site,depth,heat\n{row}\na,1,2.5\nb,2,3\nc,3,4\n");
    let workshop = Workshop::sqlite().tolerant();
    workshop.run(workshop.csv(file(",m,°C")), workshop.table().key([""; 0])).unwrap();
    assert_eq!(workshop.rows("SELECT count(*), max(typeof(depth)) FROM t"), ["3|integer"]);
    assert!(workshop.rejects()[0].starts_with("line 2: it looks like a row of units"));
    assert!(append(&file(",$,"), ReadOptions::default()).unwrap_err().contains("row of units"));
    for row in [",NA,NA", ",n/a,-", "z,withheld,withheld", "z,<0.5,#DIV/0!", "z,low,7"] {
        assert_eq!(append(&file(row), ReadOptions::default()).unwrap().len(), 4, "{row}");
    }
}

#[test]
fn a_short_note_at_the_end_is_a_footer() {
    let file = |last| format!("name,city,n\na,b,1\nc,d,2\ne,f,5\nb,b,1\nd,d,1\n{last}\n");
    for note in ["Confidential,,", "Page 1 of 1,,", "Rows:,3,", ",draft,"] {
        let error = append(&file(note), ReadOptions::default()).unwrap_err();
        assert!(error.contains("line 7 looks like a total or a note"), "{note}: {error}");
    }
    assert_eq!(append(&file("g,h,"), ReadOptions::default()).unwrap().len(), 6);
}

#[test]
fn a_first_record_is_not_taken_for_the_header() {
    for text in [
        "1,a\n2,b\n",
        "a,2031-01-01\nb,2031-01-02\n",
        "a,2030\nb,2031\n",
        "7,a\n",
        "a,$5.00\nb,$6.00\n",
        "a,true\nb,false\n",
        "a,1999\nb,7\n",
        "a,pending,3\nb,5,4\n",
        "a,Rome,\nb,Oslo,4\n",
        "a,NA,3\nb,5,4\nc,6,5\n",
    ] {
        let error = append(text, ReadOptions::default()).unwrap_err();
        assert!(
            error.contains("line 1 looks like a record") && error.contains("option `no_header")
        );
    }
    for text in [
        "land,2030,2031\na,1,2\n",
        "land,2031-01-01\na,1\n",
        "land,0-17,18-64\na,1,2\n",
        ",name\n0,a\n",
    ] {
        assert_eq!(append(text, ReadOptions::default()).map(|rows| rows.len()), Ok(1), "{text}");
    }
}

#[test]
fn a_column_of_numbers_takes_amounts_in_one_currency() {
    let dollars = "id,n\n1,\"$1,234.50\"\n2,-$3\n3,($ 4.25)\n4,7\n5,€8\n6,1$2\n";
    for (text, stored, rejected) in [
        (dollars, &["1|1234.5", "2|-3", "3|-4.25", "4|7"][..], 2),
        ("id;n\n1;1.200,50 €\n2;-3\u{a0}€\n", &["1|1200.5", "2|-3"], 0),
    ] {
        let workshop = Workshop::sqlite().tolerant();
        workshop.db.execute("CREATE TABLE t (id integer PRIMARY KEY, n numeric)");
        assert_eq!(workshop.load(text, ReadOptions::default()).unwrap(), stored);
        assert_eq!(workshop.rejects().len(), rejected);
    }
    assert_eq!(load("id,n\n1,$5\n").unwrap(), ["1|$5"]);
}

#[test]
fn stray_quotes_never_make_one_value_of_several_records() {
    let quotes = |quotes| reading(|it| it.file.csv.quotes = Some(quotes));
    let films = "id\ttitle\tyear\n1\t\"Up\t1975\n2\tAlien\t1979\n3\tThe 12\"\t1980\n";
    let error = load(films).unwrap_err();
    assert!(
        error.contains("line 2: a quote opens") && error.contains("option `quotes = none`"),
        "{error}"
    );
    let rows = append(films, quotes(Quotes::None)).unwrap();
    assert_eq!(rows, ["1|\"Up|1975", "2|Alien|1979", "3|The 12\"|1980"]);
    assert_eq!(append(films, quotes(Quotes::Doubled)).unwrap().len(), 1);
    assert!(load(films.replace("\t1979", "")).unwrap_err().contains("option `quotes = none`"));
    assert_eq!(load("id\tnote\n1\t\"a\nb\"\n").unwrap(), ["1|a\nb"]);
    assert_eq!(load("id,note\n1,\"a\nb, c\"\n").unwrap(), ["1|a\nb, c"]);

    let escaped = r#"id,text
1,"say \"hi\", C:\\ \d\\"
"#;
    assert!(load(escaped).unwrap_err().contains("option `quotes"));
    assert_eq!(append(escaped, quotes(Quotes::Backslash)).unwrap(), [r#"1|say "hi", C:\ \d\"#]);
}

#[test]
fn a_point_is_in_doubt_only_where_its_column_groups_digits_with_it() {
    for other in ["\"1.234,56\",", "\"12,50\",0.5", "\"2,4\",", "192.168.100.101,"] {
        assert!(load(format!("id,n,m,k\n1,1.250,{other}\n")).unwrap()[0].starts_with("1|1.25|"));
    }
    let (workshop, text) = (Workshop::sqlite(), "id,n\n1,6.876\n2,1.302.001\n");
    workshop.db.execute("CREATE TABLE t (id integer PRIMARY KEY, n numeric)");
    let error = workshop.load(text, ReadOptions::default()).unwrap_err();
    assert!(error.contains("\"6.876\" is ambiguous"), "{error}");
    let options = reading(|it| it.spelling.thousands_mark = Some('.'));
    assert_eq!(workshop.load(text, options).unwrap(), ["1|6876", "2|1302001"]);
}

#[test]
fn records_that_start_like_comments_are_kept() {
    let rows = append("#,song\n#1,Help\n#2,Hurt\nnew,Halo\n", ReadOptions::default());
    assert_eq!(rows.unwrap(), ["#1|Help", "#2|Hurt", "new|Halo"]);
    let rows = append("# of order,n\n#1,5\n#2,6\n", ReadOptions::default());
    assert_eq!(rows.unwrap(), ["#1|5", "#2|6"]);
    let error = append("#F00,red,1\n#0F0,green,2\n#00F,blue,3\n", ReadOptions::default());
    assert!(error.unwrap_err().contains("option `no_header"));
    let error = append("#by,us\n#on,Monday\nshop,n\na,1\n", ReadOptions::default());
    assert!(error.unwrap_err().contains("give option `header_line = 1` if it is the header"));
}

#[test]
fn a_title_as_wide_as_the_table_is_no_header() {
    let table = "name,n\na,1\nb,2\nc,3\n";
    for title in [
        "Made on January 4, 2031\n",
        "Account:,Main\nCurrency:,GBP\n\n",
        "\"Account\"\n\"\"\n\"Balance:\"\n\"\"\n",
    ] {
        let rows = append(&format!("{title}{table}"), ReadOptions::default());
        assert_eq!(rows.unwrap(), ["a|1", "b|2", "c|3"], "{title}");
    }
    for above in ["lat,lon,zone\n52.5,13.4,GMT\n\n", "Account,Main\nCurrency,GBP\n\n"] {
        let error = append(&format!("{above}{table}"), ReadOptions::default()).unwrap_err();
        assert!(error.contains("option `header_line"), "{above}: {error}");
    }
    let years = "name of the town,2030,2031\nAdur,[x],[x]\nBath,1,2\nEly,3,4\n";
    assert_eq!(append(years, ReadOptions::default()).unwrap()[0], "Adur|[x]|[x]");
    let error = load("id,left\n7,50\n\nid,name,n\n1,a,2\n2,b,3\n").unwrap_err();
    assert!(error.contains("option `header_line = 4` leaves out"), "{error}");
}

#[test]
fn more_names_below_the_header_are_rejects() {
    for (names, count) in [
        ("Place,Day of survey,Estimate\n", 1),
        ("#loc,#date,#affected\n", 1),
        ("Ticker,Listed,ABC\n,Date,\n", 2),
    ] {
        let text =
            format!("site,day,n\n{names}a1,2031-01-01,1\na2,2031-01-02,2\na3,2031-01-03,4.5\n");
        let workshop = Workshop::sqlite().tolerant();
        workshop.run(workshop.csv(&text), workshop.table().key([""; 0])).unwrap();
        assert_eq!(workshop.rows("SELECT count(*), max(n) + 1 FROM t"), ["3|5.5"], "{names}");
        assert_eq!(workshop.rejects().len(), count);
    }
}

#[test]
fn a_sign_or_a_space_that_people_type_leaves_a_number_one() {
    let rows = load("id;n;phone;is\n1;+1.5;+1.5550100;true\u{a0}\n2;\u{a0}-0.3;+1.5550101;false\n");
    assert_eq!(rows.unwrap(), ["1|1.5|+1.5550100|1", "2|-0.3|+1.5550101|0"]);
}

#[test]
fn a_word_for_no_value_is_told_its_option() {
    let workshop = Workshop::sqlite();
    workshop.db.execute("CREATE TABLE t (id integer PRIMARY KEY, n real)");
    let error = workshop.load("id,n\n1,NA\n", ReadOptions::default()).unwrap_err();
    assert!(error.contains("\"NA\" is not a number; option `null` can make it NULL"), "{error}");
}

#[test]
fn a_date_format_neither_shrinks_a_fraction_nor_drops_a_zone() {
    let read = |format: &str, value: &str| {
        let options = reading(|it| it.spelling.date_format = Some(format.into()));
        Workshop::sqlite().load(format!("id,at\n7,\"{value}\"\n"), options).unwrap().remove(0)
    };
    assert_eq!(read("%d/%m/%Y %T.%f", "14/01/2031 15:00:00.500000"), "7|2031-01-14 15:00:00.5");
    assert_eq!(read("%d/%m/%Y %T,%f", "14/01/2031 15:00:00,123"), "7|2031-01-14 15:00:00.123");
    assert_eq!(read("%d/%m/%Y %R %Z", "14/01/2031 10:00 GMT"), "7|2031-01-14 10:00:00+00:00");
    assert_eq!(read("%d/%m/%Y %R %Z", "14/01/2031 10:00 EST"), "7|14/01/2031 10:00 EST");
    assert_eq!(read("%s", "1900000000"), "7|2030-03-17 17:46:40+00:00");
    assert_eq!(read("%Y%m%d", "10010112"), "7|10010112");
}

#[test]
fn a_field_fills_no_column_of_another_currency() {
    let workshop = Workshop::sqlite();
    workshop.db.execute("CREATE TABLE t (id integer PRIMARY KEY, \"Price ($)\" integer)");
    let error = workshop.load("id,Price (€)\n1,5\n", ReadOptions::default()).unwrap_err();
    assert!(error.contains("no column to write \"Price (€)\""), "{error}");
    assert!(
        workshop
            .load("a,b\nc,d\n", ReadOptions::default())
            .unwrap_err()
            .contains("option `no_header")
    );
    assert_eq!(workshop.load("id,price $\n1,6\n", ReadOptions::default()).unwrap(), ["1|6"]);
}
