//! Reading a feed with an XSD that someone else wrote.

use afterimage_formats::{Schemas, decoder};
use afterimage_model::{Digits, Result, Type};

use crate::support::*;

/// A fragment with no root, whose table has a key and the column `V`.
fn fragment(column: &str) -> String {
    format!(
        r#"<xs:element name="PART"><xs:complexType><xs:sequence>
             <xs:element name="ID" type="xs:int" />
             {column}
           </xs:sequence></xs:complexType>
           <xs:key name="K"><xs:selector xpath="PART" /><xs:field xpath="ID" /></xs:key>
           </xs:element>"#
    )
}

/// `definition` is a base type, then facets: `decimal totalDigits=4`.
fn restricted(definition: &str) -> String {
    let mut words = definition.split(' ');
    let base = words.next().unwrap();
    let facets = words.filter_map(|facet| facet.split_once('='));
    let facets: String = facets.map(|(name, it)| format!(r#"<xs:{name} value="{it}"/>"#)).collect();
    fragment(&format!(
        r#"<xs:element name="V"><xs:simpleType><xs:restriction base="xs:{base}">{facets}
           </xs:restriction></xs:simpleType></xs:element>"#
    ))
}

fn read_value(xsd: &str, json: &str) -> Result<(Type, String)> {
    let message = unit("Insert", "", "", &format!(r#"{{"V":{json},"ID":"07"}}"#));
    let change = changes(read(&[], xsd, &[message])?).remove(0);
    Ok((change.table.columns[1].ty, change.after.get(1).value().unwrap_or("NULL").to_owned()))
}

#[test]
fn a_restriction_gives_the_narrowest_type_and_its_spelling() {
    let numeric = |precision, scale| Type::Decimal(Some(Digits { precision, scale }));
    let cases = [
        ("decimal fractionDigits=0 totalDigits=4", r#""0042""#, Type::SmallInt, "42"),
        ("decimal fractionDigits=0 totalDigits=5", "99999", Type::Integer, "99999"),
        ("decimal fractionDigits=0 totalDigits=18", "1e3", Type::BigInt, "1000"),
        ("decimal fractionDigits=0 totalDigits=19", "1", numeric(19, 0), "1"),
        ("decimal fractionDigits=2 totalDigits=10", r#""1.5""#, numeric(10, 2), "1.50"),
        ("decimal minInclusive=-1.5 maxExclusive=0", "-1.50", Type::Decimal(None), "-1.50"),
        ("integer minExclusive=-1 maxInclusive=9", "0", Type::SmallInt, "0"),
        ("unsignedInt", "4294967295", Type::BigInt, "4294967295"),
        ("string minLength=0 maxLength=2", r#""éé""#, Type::Text(Some(2)), "éé"),
        ("string maxLength=2", "null", Type::Text(Some(2)), "NULL"),
        ("token enumeration=a enumeration=1", "1", Type::Text(None), "1"),
        ("hexBinary length=2", r#""0aff""#, Type::Binary, "0AFF"),
        ("boolean", "1", Type::Boolean, "true"),
        ("time", r#""08:30:01.0000060""#, Type::Time(6), "08:30:01.000006"),
        ("dateTime", r#""2024-02-29T08:30:01.500""#, Type::Timestamp(6), "2024-02-29 08:30:01.5"),
        ("duration", r#""P1D""#, Type::Untyped, "P1D"),
    ];
    for (definition, json, ty, cell) in cases {
        assert_eq!(
            read_value(&restricted(definition), json),
            Ok((ty, cell.into())),
            "{definition}"
        );
    }
}

#[test]
fn a_broken_facet_is_named_with_its_table_key_and_column() {
    let cases = [
        ("string maxLength=2", r#""abc""#, "breaks maxLength 2"),
        ("string minLength=2", r#""é""#, "breaks minLength 2"),
        ("string length=2", r#""a""#, "breaks length 2"),
        ("string enumeration=a enumeration=b", r#""c""#, "breaks enumeration a, b"),
        ("decimal fractionDigits=0 totalDigits=4", r#""10000""#, "breaks totalDigits 4"),
        ("decimal fractionDigits=2 totalDigits=9", r#""1.234""#, "breaks fractionDigits 2"),
        ("decimal minInclusive=-9.5", r#""-9.51""#, "breaks minInclusive -9.5"),
        ("decimal minExclusive=0", r#""-0.0""#, "breaks minExclusive 0"),
        ("double maxInclusive=99", r#""1e2""#, "breaks maxInclusive 99"),
        ("int maxExclusive=10", r#""10""#, "breaks maxExclusive 10"),
        ("int", r#""ten""#, "is not a valid integer"),
    ];
    for (definition, json, verdict) in cases {
        let error = read_value(&restricted(definition), json).unwrap_err();
        assert_eq!(error.message(), format!("DEPOT.PART (ID=07): column V: {json} {verdict}"));
    }
}

const NAMED_TYPES: &str = r#"<?xml version="1.0" encoding="utf-16"?>
<s:schema xmlns:s="http://www.w3.org/2001/XMLSchema" xmlns:t="urn:t" targetNamespace="urn:t">
  <s:element name="Part" type="t:Row">
    <s:unique name="U"><s:selector xpath="."/><s:field xpath="./t:Id"/></s:unique>
  </s:element>
  <s:complexType name="Row"><s:sequence>
    <s:element name="Id" type="s:long"/>
    <s:element name="Größe_x0020_2" type="t:date" nillable="false"/>
    <s:element ref="t:Unsent"/>
  </s:sequence></s:complexType>
  <s:element name="Unsent" type="s:date"/>
  <s:simpleType name="date">
    <s:restriction base="t:Code"><s:maxLength value="7"/></s:restriction>
  </s:simpleType>
  <s:simpleType name="Code">
    <s:restriction base="s:string"><s:maxLength value="9"/></s:restriction>
  </s:simpleType>
</s:schema>"#;

#[test]
fn named_types_are_read_in_any_prefix_letter_case_and_encoding() {
    let marked = format!("\u{feff}{NAMED_TYPES}");
    let utf16 = |text: &str, bytes: fn(u16) -> _| -> Vec<u8> {
        text.encode_utf16().map(bytes).flat_map(|pair: [u8; 2]| pair).collect()
    };
    let files = [
        marked.clone().into_bytes(),
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
        utf16(NAMED_TYPES, u16::to_le_bytes),
    ];
    let columns = [
        ("Id", Type::BigInt),
        ("Größe 2", Type::Text(Some(7))),
        ("Unsent", Type::Date),
        ("EXTRA", Type::Untyped),
    ];
    let mut schemas = Schemas::default();
    for file in files {
        schemas.add("feed.xsd", &file).unwrap();
        let (message, mut events) = (unit("Insert", "", "", r#"{"EXTRA":1,"ID":2}"#), Vec::new());
        decoder(&settings(&[]), &schemas)
            .unwrap()
            .decode(message.as_bytes().into(), &mut events)
            .unwrap();
        let change = &changes(events)[0];
        assert_eq!(change.table.columns, table("PART", &columns, &[0]).columns);
        assert_eq!(change.after, row("2|-|-|1"));
    }
}

#[test]
fn an_exact_table_name_wins_and_an_ambiguous_one_is_an_error() {
    let named = |name, base| restricted(base).replace("PART", name) + "\n";
    let alike = named("part", "int") + &named("Part", "short");
    let error = read_value(&alike, "1").unwrap_err();
    assert_eq!(error.message(), "DEPOT.PART could be the table at feed.xsd:1 or at feed.xsd:8");
    assert_eq!(read_value(&(alike + &named("PART", "long")), "1").unwrap().0, Type::BigInt);
    assert_eq!(read_value(&named("OTHER", "int"), "1").unwrap().0, Type::Untyped);
}

#[test]
fn a_bad_file_is_an_error_with_its_line() {
    let circular = r#"<xs:simpleType name="T"><xs:restriction base="T"/></xs:simpleType>"#;
    let typed = fragment(r#"<xs:element name="V" type="T"/>"#);
    let cases = [
        (fragment("<xs:element>"), "4: bad XML: expected 'xs:element' tag, not 'xs:sequence'"),
        ("<xs:schema>\n".to_owned(), "2: the file ends inside xs:schema"),
        ("<!DOCTYPE a>\n<a/>".to_owned(), "1: the file has a DTD, which is never read"),
        ("<a/>".to_owned(), "1: no XSD element here defines a table"),
        (typed.clone(), "3: there is no type named T"),
        (typed + circular, "6: this type is defined in terms of itself"),
        (restricted("string maxLength=many"), r#"3: maxLength cannot be "many""#),
        (fragment(r#"<xs:element name="ID"/>"#), "3: column ID is defined twice"),
        (fragment("").replace(r#"xpath="ID""#, r#"xpath="X""#), "5: the key names X, not a column"),
        (restricted("int") + &fragment(""), "7: PART is defined differently at feed.xsd:1"),
    ];
    for (xsd, expected) in cases {
        let error = Schemas::default().add("feed.xsd", xsd.as_bytes()).unwrap_err();
        assert_eq!(error.message(), format!("feed.xsd:{expected}"));
    }
    let error = Schemas::default().add("feed.xsd", b"<a>\n\xE9").unwrap_err();
    assert_eq!(error.message(), "feed.xsd:2: the text is neither UTF-8 nor UTF-16");
}
