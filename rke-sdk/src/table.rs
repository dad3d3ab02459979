//! Formats text tables and their cells.

use std::fmt;

/// Writes left-aligned columns, with a newline after each row.
pub(crate) fn write_table<const N: usize>(
    formatter: &mut fmt::Formatter<'_>,
    header: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> fmt::Result {
    let rows: Vec<_> = [header.map(String::from)].into_iter().chain(rows).collect();
    let widths: [usize; N] = std::array::from_fn(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
    rows.iter().try_for_each(|row| {
        let line: String = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        writeln!(formatter, "{}", line.trim_end())
    })
}

pub(crate) fn format_mebibytes(byte_count: u64) -> String {
    format!("{:.1} MiB", byte_count as f64 / f64::from(1 << 20))
}
