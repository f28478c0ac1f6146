//! The kinds of response, and the headers that all of them carry.

use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};

const CONTENT_SECURITY_POLICY: &str = "\
    default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

const COMMON_HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", CONTENT_SECURITY_POLICY),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    ("cache-control", "no-store"),
    ("allow", "GET, HEAD"),
];

pub fn ok(media_type: &str, body: impl IntoResponse) -> Response {
    ([(CONTENT_TYPE, format!("{media_type}; charset=utf-8"))], body).into_response()
}

pub fn json(body: impl ToString) -> Response {
    ok("application/json", body.to_string() + "\n")
}

pub fn text(status: StatusCode, line: &str) -> Response {
    (status, format!("{line}\n")).into_response()
}

pub async fn add_common_headers(response: Response) -> impl IntoResponse {
    (COMMON_HEADERS, response)
}
