//! Debezium's geometry structs, each as its own database gives the value.

use afterimage_model::in_hex;
use serde::Deserialize;

use super::{bytes, float};
use crate::debezium::read::connector::Connector;

/// In the type of a geometry in extended well-known binary, this says that an SRID follows.
const HAS_SRID: u32 = 0x2000_0000;
/// A byte for the byte order, and four for the type.
const HEADER_BYTES: usize = 5;

/// A `Geometry`, a `Geography` or a `Point`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Geometry {
    x: Option<f64>,
    y: Option<f64>,
    wkb: Option<String>,
    srid: Option<i32>,
    extensions: Option<Extensions>,
}

/// Says which of PostgreSQL's own shapes a geometry stands for.
#[derive(Deserialize)]
struct Extensions {
    #[serde(rename = "type")]
    shape: Option<String>,
    closed: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Circle {
    center: Geometry,
    radius: f64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Line {
    a: f64,
    b: f64,
    c: f64,
}

/// `None` for any other object.
pub fn read(json: &str, connector: Connector) -> Option<String> {
    if let Ok(geometry) = serde_json::from_str::<Geometry>(json) {
        return geometry.text(connector);
    } else if let Ok(Circle { center, radius }) = serde_json::from_str(json) {
        return Some(format!("<{},{}>", point(center.x?, center.y?), float(radius)));
    }
    // Other producers may well have an object with such members.
    let Line { a, b, c } =
        serde_json::from_str(json).ok().filter(|_| connector == Connector::Postgres)?;
    Some(format!("{{{},{},{}}}", float(a), float(b), float(c)))
}

impl Geometry {
    fn text(&self, connector: Connector) -> Option<String> {
        let (wkb, srid) = (bytes(self.wkb.as_deref()?)?, self.srid.unwrap_or(0));
        if connector == Connector::Mysql {
            return Some(in_hex(&srid.to_le_bytes()) + &in_hex(&wkb));
        }
        match (self.x.zip(self.y), &self.extensions) {
            (Some((x, y)), _) if srid == 0 => Some(point(x, y)),
            (_, Some(Extensions { shape: Some(shape), closed })) => {
                postgres_shape(shape, closed.as_deref() == Some("true"), &wkb)
            }
            _ => with_srid(wkb, srid).map(|extended| in_hex(&extended)),
        }
    }
}

fn point(x: f64, y: f64) -> String {
    format!("({},{})", float(x), float(y))
}

/// Extended well-known binary, which PostGIS reads and prints in hex.
fn with_srid(mut wkb: Vec<u8>, srid: i32) -> Option<Vec<u8>> {
    let is_little_endian = *wkb.first()? == 1;
    let swapped = |word: u32| if is_little_endian { word } else { word.swap_bytes() };
    let ty = swapped(u32::from_le_bytes(wkb.get(1..HEADER_BYTES)?.try_into().ok()?));
    if srid != 0 && ty & HAS_SRID == 0 {
        let words = [ty | HAS_SRID, srid.cast_unsigned()].map(|word| swapped(word).to_le_bytes());
        wkb.splice(1..HEADER_BYTES, words.concat());
    }
    Some(wkb)
}

/// Debezium sends a segment or a path as a line string, and a box or a polygon as one closed ring.
fn postgres_shape(shape: &str, is_closed: bool, wkb: &[u8]) -> Option<String> {
    let counts = if matches!(shape, "box" | "polygon") { 2 } else { 1 };
    let number = if *wkb.first()? == 1 { f64::from_le_bytes } else { f64::from_be_bytes };
    let (numbers, _) = wkb.get(HEADER_BYTES + 4 * counts..)?.as_chunks::<8>();
    let points = numbers.as_chunks::<2>().0.iter().map(|&[x, y]| point(number(x), number(y)));
    Some(match (shape, &Vec::from_iter(points)[..]) {
        ("box", [corner, _, opposite, ..]) => format!("{corner},{opposite}"),
        ("polygon", [points @ .., _]) => format!("({})", points.join(",")),
        ("path", points) if is_closed => format!("({})", points.join(",")),
        ("path" | "lseg", points) => format!("[{}]", points.join(",")),
        _ => return None,
    })
}
