//! Shapes, as Debezium's structs around well-known binary.

use afterimage_model::from_hex;

use crate::debezium::compatible::connect::{Datum, Kind, Schema};

const POINT: u32 = 1;
const LINE_STRING: u32 = 2;
const POLYGON: u32 = 3;
/// In the type of extended well-known binary, this says that an SRID follows.
const HAS_SRID: u32 = 0x2000_0000;
/// A byte for the byte order, and four for the type.
const HEADER_BYTES: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Point,
    Circle,
    Line,
    Segment,
    Box,
    Path,
    Polygon,
    /// With the name of its logical type.
    Postgis(&'static str),
    MysqlPoint,
    MysqlGeometry,
}

impl Shape {
    pub fn of_postgres(type_name: &str) -> Option<Self> {
        Some(match type_name {
            "point" => Self::Point,
            "circle" => Self::Circle,
            "line" => Self::Line,
            "lseg" => Self::Segment,
            "box" => Self::Box,
            "path" => Self::Path,
            "polygon" => Self::Polygon,
            "geometry" => Self::Postgis("Geometry"),
            "geography" => Self::Postgis("Geography"),
            _ => return None,
        })
    }

    /// Whether its field is optional even in a column that is NOT NULL.
    pub fn is_always_optional(self) -> bool {
        matches!(
            self,
            Self::Circle | Self::Line | Self::Segment | Self::Box | Self::Path | Self::Polygon
        )
    }

    pub fn schema(self) -> Schema {
        let double = |name| (name, Kind::Double.required());
        let srid = ("srid", Kind::Int32.optional());
        let (fields, name, doc) = match self {
            Self::Point | Self::MysqlPoint => {
                let wkb = ("wkb", Kind::Bytes.optional());
                (vec![double("x"), double("y"), wkb, srid], "Point", "Geometry (POINT)")
            }
            Self::Circle => {
                let center = ("center", Self::Point.schema());
                (vec![center, double("radius")], "Circle", "Geometry (CIRCLE)")
            }
            Self::Line => (["a", "b", "c"].map(double).into(), "Line", "Geometry (LINE)"),
            _ => {
                let extensions = Kind::Map(Kind::String.required().into()).optional();
                let name = if let Self::Postgis(name) = self { name } else { "Geometry" };
                (
                    vec![("wkb", Kind::Bytes.required()), srid, ("extensions", extensions)],
                    name,
                    name,
                )
            }
        };
        let schema = Kind::of_fields(fields).logical(&format!("io.debezium.data.geometry.{name}"));
        Schema { version: Some(if name == "Geometry" { 2 } else { 1 }), ..schema.documented(doc) }
    }

    pub fn datum(self, cell: &str) -> Option<Datum<'static>> {
        if let Self::Postgis(_) | Self::MysqlPoint | Self::MysqlGeometry = self {
            return self.of_bytes(from_hex(cell)?);
        }
        let numbers = cell.split(|it| "()[]<>{},".contains(it)).filter(|it| !it.is_empty());
        let numbers = numbers.map(|it| it.parse().ok()).collect::<Option<Vec<f64>>>()?;
        let points = Vec::from_iter(numbers.chunks_exact(2).map(|pair| [pair[0], pair[1]]));
        let tagged = |wkb, tags: &[(&str, &'static str)]| {
            let tags = tags.iter().map(|(key, text)| ((*key).to_owned(), Datum::text(*text)));
            Datum::Struct(vec![Datum::Bytes(wkb), Datum::Null, Datum::Map(tags.collect())])
        };
        Some(match (self, &numbers[..]) {
            (Self::Point, &[x, y]) => point([x, y], Datum::Null),
            (Self::Circle, &[x, y, radius]) => {
                Datum::Struct(vec![point([x, y], Datum::Null), Datum::Double(radius)])
            }
            (Self::Line, &[a, b, c]) => Datum::Struct([a, b, c].map(Datum::Double).into()),
            (Self::Segment, _) => tagged(wkb(LINE_STRING, &points), &[("type", "lseg")]),
            (Self::Box, &[x1, y1, x2, y2]) => {
                let ring = [[x1, y1], [x1, y2], [x2, y2], [x2, y1], [x1, y1]];
                tagged(wkb(POLYGON, &ring), &[("type", "box")])
            }
            (Self::Path, _) => {
                let closed = if cell.starts_with('[') { "false" } else { "true" };
                tagged(wkb(LINE_STRING, &points), &[("type", "path"), ("closed", closed)])
            }
            (Self::Polygon, _) => {
                let closing = points.first().filter(|first| Some(*first) != points.last());
                let ring = Vec::from_iter(points.iter().chain(closing).copied());
                tagged(wkb(POLYGON, &ring), &[("type", "polygon")])
            }
            _ => return None,
        })
    }

    /// What Debezium invents for a required column that the log leaves out.
    pub fn invented(self) -> Option<Datum<'static>> {
        let mut datum = self.datum(match self {
            Self::Point => "(0,0)",
            Self::Circle => "<(0,0),0>",
            Self::Line => "{0,1,0}",
            Self::Segment | Self::Path => "[(0,0),(1,0)]",
            Self::Box => "(0,0),(1,1)",
            Self::Polygon => "((0,0),(1,0),(0,1))",
            Self::Postgis(_) => "010700000000000000",
            Self::MysqlPoint | Self::MysqlGeometry => return None,
        })?;
        if let Datum::Struct(members) = &mut datum
            && let Some(Datum::Map(tags)) = members.last_mut()
        {
            tags.truncate(1);
        }
        Some(datum)
    }

    /// MySQL puts the SRID before the well-known binary, and PostGIS inside it.
    fn of_bytes(self, mut bytes: Vec<u8>) -> Option<Datum<'static>> {
        let number = |at: usize| Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?));
        let srid = match self {
            Self::Postgis(_) => {
                number(HEADER_BYTES).filter(|_| number(1).unwrap_or(0) & HAS_SRID != 0)
            }
            _ => Some(number(0)?).filter(|srid| *srid != 0),
        };
        let srid = Datum::integer(srid.map(u32::cast_signed));
        if !matches!(self, Self::Postgis(_)) {
            bytes.drain(..size_of::<u32>());
        }
        if self != Self::MysqlPoint {
            return Some(Datum::Struct(vec![Datum::Bytes(bytes), srid, Datum::Null]));
        }
        let double = |at: usize| Some(f64::from_le_bytes(*bytes.get(at..)?.first_chunk()?));
        Some(point([double(HEADER_BYTES)?, double(HEADER_BYTES + size_of::<f64>())?], srid))
    }
}

fn point([x, y]: [f64; 2], srid: Datum<'static>) -> Datum<'static> {
    let wkb = Datum::Bytes(wkb(POINT, &[[x, y]]));
    Datum::Struct(vec![Datum::Double(x), Datum::Double(y), wkb, srid])
}

/// Little-endian. A polygon has one ring.
fn wkb(kind: u32, points: &[[f64; 2]]) -> Vec<u8> {
    let counts: &[u32] = match kind {
        POINT => &[],
        LINE_STRING => &[points.len() as u32],
        _ => &[1, points.len() as u32],
    };
    let header = [kind].into_iter().chain(counts.iter().copied()).flat_map(u32::to_le_bytes);
    [1].into_iter()
        .chain(header)
        .chain(points.iter().flatten().flat_map(|it| it.to_le_bytes()))
        .collect()
}
