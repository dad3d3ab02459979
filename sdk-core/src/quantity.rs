//! Kubernetes resource quantities, such as `500m` or `1Gi`.

const BINARY_SUFFIXES: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const NANOS_PER_UNIT: u128 = 1_000_000_000;

/// A non-negative quantity. Equality compares the values and ignores the notation: `1024Mi` equals `1Gi`.
#[derive(Clone, Copy, Debug)]
pub struct Quantity {
    nanos: u128,
    notation: Notation,
}

#[derive(Clone, Copy, Debug)]
enum Notation {
    Binary,
    Decimal,
    Exponent,
}

impl Quantity {
    /// Parses `input`, rounding up to a multiple of `1n`. Returns `None` if it is malformed, negative or out of range.
    pub fn parse(input: &str) -> Option<Self> {
        let (number, suffix) = input.split_at(input.find(char::is_alphabetic).unwrap_or(input.len()));
        let (integer, fraction) = number.split_once('.').unwrap_or((number, ""));
        let find_power = |suffixes: &[&str]| suffixes.iter().position(|candidate| *candidate == suffix);
        // The value in nano-units is `digits * factor * 10^exponent`.
        let (notation, factor, exponent) = match (find_power(&DECIMAL_SUFFIXES), find_power(&BINARY_SUFFIXES)) {
            (Some(power), _) => (Notation::Decimal, 1, 3 * power as i64),
            (_, Some(power)) => (Notation::Binary, 1024_u128.pow(power as u32), 9),
            _ => (Notation::Exponent, 1, 9 + i64::from(suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?)),
        };
        let exponent = exponent - fraction.len() as i64;
        let mantissa = format!("{integer}{fraction}").parse::<u128>().ok()?.checked_mul(factor)?;
        let scale = 10_u128.checked_pow(u32::try_from(exponent.unsigned_abs()).ok()?)?;
        let nanos = if exponent < 0 { mantissa.div_ceil(scale) } else { mantissa.checked_mul(scale)? };
        Some(Self { nanos, notation })
    }

    /// Formats the quantity as Kubernetes serializes it: `1024Mi` as `1Gi`, and `0.5` as `500m`.
    /// Returns `None` for exponent notation, such as `1e3`.
    pub fn to_canonical_string(self) -> Option<String> {
        Some(match (self.notation, self.nanos) {
            (Notation::Exponent, _) => return None,
            (_, 0) => "0".to_owned(),
            (Notation::Binary, nanos) if nanos.is_multiple_of(NANOS_PER_UNIT) && nanos >= 1024 * NANOS_PER_UNIT => {
                format_with_largest_suffix(nanos / NANOS_PER_UNIT, 1024, &BINARY_SUFFIXES)
            }
            (_, nanos) => format_with_largest_suffix(nanos, 1000, &DECIMAL_SUFFIXES),
        })
    }
}

impl PartialEq for Quantity {
    fn eq(&self, other: &Self) -> bool {
        self.nanos == other.nanos
    }
}

impl Eq for Quantity {}

fn format_with_largest_suffix(mut amount: u128, base: u128, suffixes: &[&str]) -> String {
    let mut power = 0;
    while amount.is_multiple_of(base) && power + 1 < suffixes.len() {
        amount /= base;
        power += 1;
    }
    format!("{amount}{}", suffixes[power])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn canonical_string_uses_largest_integral_suffix() {
        let cases =
            [("1024Mi", "1Gi"), ("1.5Gi", "1536Mi"), ("0.5", "500m"), ("2000M", "2G"), ("1", "1"), ("0Gi", "0")];
        for (input, expected) in cases {
            assert_eq!(Quantity::parse(input).unwrap().to_canonical_string().as_deref(), Some(expected));
        }
        assert_eq!(Quantity::parse("1e3").unwrap().to_canonical_string(), None);
    }

    #[test]
    fn equality_ignores_notation() {
        for (left, right) in [("1e3", "1k"), ("5E-1", "500m"), ("1Ki", "1024"), ("1E", "1000P"), ("0.1n", "1n")] {
            assert_eq!(Quantity::parse(left).unwrap(), Quantity::parse(right).unwrap());
        }
        assert_ne!(Quantity::parse("1G"), Quantity::parse("1Gi"));
    }

    #[test]
    fn parse_rejects_invalid_input() {
        for input in ["", "many", "1GB", "-1", "1.2.3", "1e", "1e99", "1e-2147483648"] {
            assert_eq!(Quantity::parse(input), None, "{input}");
        }
    }
}
