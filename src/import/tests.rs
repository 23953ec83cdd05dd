//! What is read from the top level of a file. Tests that build graphs are in `tests/suite/import_text.rs`.

use firn_schema::{Data, Definition, Reference, SymbolFlags, SymbolId};

use super::{Module, outline::MetadataId};

const SAMPLE: &str = include_str!("../../tests/import/sample.ll");

fn contents(text: &str, symbol: usize) -> (u64, Data) {
    match Module::parse(text.as_bytes()).unwrap().unit().symbols[symbol].definition.clone() {
        Definition::Variable { size, contents: Some(data) } => (size, data),
        other => panic!("not a defined variable: {other:?}"),
    }
}

#[test]
fn initializers_become_bytes_and_references() {
    let reference = Reference { offset: 0, size: 8, target: SymbolId(0), addend: 2, base: None };
    assert_eq!(contents(SAMPLE, 1), (16, Data { chunks: vec![(8, vec![0xFF; 8])], references: vec![reference] }));
    assert!(Module::parse(SAMPLE.as_bytes()).unwrap().unit().symbols[0].traits.flags.contains(SymbolFlags::C_STRING));
    let numbers = "@n = global <{ i72, float, <4 x i2> }> <{ i72 -2, float 0x7FF4000000000000, <4 x i2> <i2 1, i2 0, i2 -1, i2 2> }>";
    let bytes = [&[0xFE][..], &[0xFF; 8], &[0; 7], &[0, 0, 0xA0, 0x7F], &[0b10_11_00_01]].concat();
    assert_eq!(contents(numbers, 0).1.chunks, [(0, bytes)]);
}

#[test]
fn zeros_take_no_memory() {
    let text = "@a = global { [4294967296 x i8], i8 } { [4294967296 x i8] zeroinitializer, i8 7 }";
    assert_eq!(contents(text, 0), ((1 << 32) + 1, Data { chunks: vec![(1 << 32, vec![7])], references: vec![] }));
}

#[test]
fn members_of_structs_have_alias_classes_of_their_own() {
    let tags = "!4 = !{!\"s\", !2, i64 0, !2, i64 4}\n!5 = !{!\"outer\", !1, i64 0, !4, i64 8}
        !6 = !{!4, !2, i64 0}\n!7 = !{!4, !2, i64 4}\n!8 = !{!5, !2, i64 12}";
    let text = format!("{SAMPLE}{tags}");
    let module = Module::parse(text.as_bytes()).unwrap();
    let [any, first, second, nested] = [3, 6, 7, 8].map(|tag| module.alias_class(MetadataId(tag)).unwrap());
    assert!(first.starts_with(&any) && second.starts_with(&any));
    assert_ne!(first, second);
    assert_eq!(second, nested);
}

#[test]
fn metadata_numbers_do_not_wrap() {
    let error = Module::parse(b"!4294967296 = !{}").err().unwrap();
    assert_eq!(error.message, "this metadata number is too large");
}

#[test]
fn a_report_shows_the_source_line() {
    let error = Module::parse("@a = global i8 0\r\n@é = global i8 0\r\n".replace("@é", "@\"é\" = glob ;").as_bytes())
        .err()
        .unwrap();
    let expected = "a.ll:2:8: expected `global`, `constant`, `alias` or `ifunc`, found `glob`";
    let report = error.render("a.ll");
    assert!(
        report.contains(expected) && report.contains("2 | @\"é\" = glob ;") && report.contains("|        ^^^^"),
        "{report}"
    );
}
