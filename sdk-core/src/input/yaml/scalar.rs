//! Type resolution of plain scalars in YAML 1.1.

use serde_json::Value;

/// The resolved type and value of a scalar.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar {
    /// `null`, `~` or no text.
    Null,
    /// A boolean, including `yes` and `off`.
    Bool(bool),
    /// An integer.
    Int(i64),
    /// A floating-point number.
    Float(f64),
    /// A string.
    Text,
}

impl Scalar {
    /// Resolves the type of an unquoted scalar.
    pub fn from_plain_text(text: &str) -> Self {
        match text {
            "" | "~" | "null" | "Null" | "NULL" => Self::Null,
            "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => Self::Bool(true),
            "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => Self::Bool(false),
            ".nan" | ".NaN" | ".NAN" => Self::Float(f64::NAN),
            ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Self::Float(f64::INFINITY),
            "-.inf" | "-.Inf" | "-.INF" => Self::Float(f64::NEG_INFINITY),
            _ if text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) => {
                let digits = text.replace('_', "");
                parse_integer(&digits)
                    .map(Self::Int)
                    .or_else(|| parse_float(&digits).map(Self::Float))
                    .unwrap_or(Self::Text)
            }
            _ => Self::Text,
        }
    }

    /// Converts the scalar to JSON. Go does not distinguish `1.0` from `1`.
    pub fn to_json(self, text: &str) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Bool(value) => value.into(),
            Self::Int(value) => value.into(),
            Self::Float(value) if value.fract() == 0.0 && value.abs() < 9e18 => (value as i64).into(),
            Self::Float(value) if value.is_finite() => value.into(),
            Self::Float(_) | Self::Text => text.into(),
        }
    }
}

fn parse_integer(text: &str) -> Option<i64> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.get(..2) {
        Some("0x" | "0X") => (16, &unsigned[2..]),
        Some("0b" | "0B") => (2, &unsigned[2..]),
        Some("0o" | "0O") => (8, &unsigned[2..]),
        _ if unsigned.starts_with('0') => (8, unsigned),
        _ => (10, unsigned),
    };
    let magnitude = i128::from(u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?);
    i64::try_from(if text.starts_with('-') { -magnitude } else { magnitude }).ok()
}

fn parse_float(text: &str) -> Option<f64> {
    // Rust's parser also accepts `-inf` and `+nan`, which YAML does not.
    text.parse().ok().filter(|value: &f64| value.is_finite())
}

/// Formats `value` as Go's `%g` does, with the fewest digits that round-trip.
pub fn format_float(value: f64) -> String {
    let scientific = format!("{value:e}");
    match scientific.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((digits, exponent)) if !(-4..6).contains(&exponent) => format!("{digits}e{exponent:+03}"),
        _ => value.to_string(),
    }
}

/// Whether a YAML 1.1 parser could resolve unquoted `text` as a type other than string.
pub(super) fn is_ambiguous(text: &str) -> bool {
    Scalar::from_plain_text(text) != Scalar::Text || is_sexagesimal(text) || is_timestamp(text)
}

fn is_digit_sequence(text: &str, lengths: std::ops::RangeInclusive<usize>) -> bool {
    lengths.contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_sexagesimal(text: &str) -> bool {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let Some((first, rest)) = whole.split_once(':') else { return false };
    let is_digit_group = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit() || byte == b'_');
    first.starts_with(|first: char| first.is_ascii_digit())
        && is_digit_group(first)
        && is_digit_group(fraction)
        && rest.split(':').all(|part| is_digit_sequence(part, 1..=2) && (part.len() == 1 || part < "60"))
}

fn is_timestamp(text: &str) -> bool {
    let (date, time) = text.split_at(text.find(['T', 't', ' ']).unwrap_or(text.len()));
    let parts: Vec<_> = date.splitn(4, '-').collect();
    let is_date = matches!(parts[..], [year, month, day]
        if is_digit_sequence(year, 4..=4) && is_digit_sequence(month, 1..=2) && is_digit_sequence(day, 1..=2));
    is_date
        && (time.is_empty()
            || text.parse::<jiff::Timestamp>().is_ok()
            || time[1..].parse::<jiff::civil::Time>().is_ok())
}
