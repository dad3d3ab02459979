//! Generates the models.

fn main() {}
