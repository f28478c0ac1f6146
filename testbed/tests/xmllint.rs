use afterimage_testbed::xmllint::{schema_compiles, validate, well_formed};

fn schema(element_type: &str) -> String {
    format!(
        r#"<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema">
             <xs:element name="count" type="{element_type}"/>
           </xs:schema>"#
    )
}

#[test]
fn malformed_documents_are_refused() {
    assert_eq!(well_formed("<a>é&amp;</a>"), Ok(()));
    for document in ["", "<a>", "<a>\u{1}</a>", "<a>&#0;</a>", "<undeclared:a/>"] {
        assert!(well_formed(document).is_err(), "{document:?}");
    }
}

#[test]
fn a_bad_schema_does_not_compile() {
    assert_eq!(schema_compiles(schema("xs:int")), Ok(()));
    assert!(schema_compiles(schema("xs:nonsense")).unwrap_err().contains("nonsense"));
    assert!(schema_compiles("<unclosed>").is_err());
}

#[test]
fn validation_checks_values() {
    assert_eq!(validate("<count>7</count>", schema("xs:int")), Ok(()));
    assert!(validate("<count>seven</count>", schema("xs:int")).unwrap_err().contains("seven"));
}

#[test]
#[should_panic(expected = "the schema does not compile")]
fn a_bad_schema_does_not_pass_for_an_invalid_document() {
    let _ = validate("<count>7</count>", schema("xs:nonsense"));
}
