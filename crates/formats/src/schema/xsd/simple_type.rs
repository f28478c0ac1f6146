//! Follows a column's type down to a built-in one, gathering facets on the way.

use afterimage_model::Result;
use roxmltree::Node;

use super::document::{Xsd, child, kind, local_name};
use super::restriction::Restriction;
use crate::schema::facet::{Bound, Facet};

/// A derivation that is longer than this is taken for a cycle.
const LONGEST_DERIVATION: usize = 64;

pub fn of_element<'a>(xsd: &Xsd<'a>, element: Node<'a, 'a>) -> Result<Restriction> {
    resolve(xsd, element, "type", 0)
}

/// The type that `node` names in `attribute`, or defines inside itself.
fn resolve<'a>(
    xsd: &Xsd<'a>,
    node: Node<'a, 'a>,
    attribute: &str,
    depth: usize,
) -> Result<Restriction> {
    if depth > LONGEST_DERIVATION {
        return Err(xsd.error(node, "this type is defined in terms of itself"));
    }
    let definition = match node.attribute(attribute) {
        None => child(node, "simpleType"),
        Some(name) => {
            match (Restriction::built_in(local_name(name)), xsd.named("simpleType", name)) {
                (Some(built_in), None) => return Ok(built_in),
                (Some(built_in), Some(_)) if is_in_xsd_namespace(node, name) => {
                    return Ok(built_in);
                }
                (_, Some(named)) => Some(named),
                (None, None) => {
                    return Err(xsd.error(node, &format!("there is no type named {name}")));
                }
            }
        }
    };
    // Lists and unions, like elements with no type, may hold any text.
    let Some(narrowing) = definition.and_then(|definition| child(definition, "restriction")) else {
        return Ok(Restriction { base: "anySimpleType", facets: Vec::new() });
    };
    let mut restriction = resolve(xsd, narrowing, "base", depth + 1)?;
    add_facets(xsd, narrowing, &mut restriction)?;
    Ok(restriction)
}

fn is_in_xsd_namespace(node: Node, name: &str) -> bool {
    let prefix = name.split_once(':').map(|(prefix, _)| prefix);
    node.lookup_namespace_uri(prefix) == node.tag_name().namespace()
}

fn add_facets<'a>(xsd: &Xsd<'a>, narrowing: Node<'a, 'a>, to: &mut Restriction) -> Result<()> {
    let is_number = to.ty().is_number();
    let mut enumeration = Vec::new();
    for node in narrowing.children() {
        let value = node.attribute("value").unwrap_or_default();
        let count = || value.trim().parse().ok();
        let bound = || Bound::parse(value.trim());
        let facet = match kind(node) {
            "length" => count().map(Facet::Length),
            "minLength" => count().map(Facet::MinLength),
            "maxLength" => count().map(Facet::MaxLength),
            "totalDigits" => count().map(Facet::TotalDigits),
            "fractionDigits" => count().map(Facet::FractionDigits),
            "minInclusive" if is_number => bound().map(Facet::MinInclusive),
            "minExclusive" if is_number => bound().map(Facet::MinExclusive),
            "maxInclusive" if is_number => bound().map(Facet::MaxInclusive),
            "maxExclusive" if is_number => bound().map(Facet::MaxExclusive),
            "enumeration" => {
                enumeration.push(value.to_owned());
                continue;
            }
            _ => continue,
        };
        let malformed = || xsd.error(node, &format!("{} cannot be {value:?}", kind(node)));
        to.facets.push(facet.ok_or_else(malformed)?);
    }
    if !enumeration.is_empty() {
        to.facets.push(Facet::Enumeration(enumeration));
    }
    Ok(())
}
