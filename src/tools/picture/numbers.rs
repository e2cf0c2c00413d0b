//! Round numbers for axes and scale bars.

use segtools_grid::units::TOLERANCE;

/// The greatest of 1, 2 or 5 times a power of ten that is at most a positive number.
pub(in crate::tools) fn round_down(number: f64) -> f64 {
    let number = number * (1.0 + TOLERANCE);
    let power = libm::pow(10.0, libm::log10(number).floor());
    [5.0 * power, 2.0 * power].into_iter().find(|&round| round <= number).unwrap_or(power)
}

/// A number with the decimals that a step needs, and no zeros after them.
pub(in crate::tools) fn spell(number: f64, step: f64) -> String {
    let decimals = (-libm::log10(step) - TOLERANCE).ceil().clamp(0.0, 30.0) as usize;
    let text = format!("{number:.decimals$}");
    let text = if decimals > 0 { text.trim_end_matches('0').trim_end_matches('.') } else { &text };
    match text.parse::<f64>() {
        // Without this, there would be a -0.
        Ok(0.0) => "0".to_owned(),
        Ok(rounded) if !(1e-5..1e12).contains(&rounded.abs()) && text.len() > 12 => format!("{rounded:.2e}"),
        _ => text.to_owned(),
    }
}

/// A mark on an axis.
pub(in crate::tools) struct Tick {
    pub value: f64,
    pub text: String,
}

/// The multiples of a round step from `first` to `last`. They are at least `least_step` apart.
pub(in crate::tools) fn ticks(first: f64, last: f64, least_step: f64) -> Vec<Tick> {
    // Round numbers are at most 2.5 times apart.
    let steps = [1.0, 2.0, 2.5].map(|factor| round_down(least_step * factor));
    let Some(step) = steps.into_iter().find(|&step| step >= least_step && step.is_normal()) else { return Vec::new() };
    let multiples = (first / step).ceil() as i64..=(last / step).floor() as i64;
    multiples.map(|multiple| multiple as f64 * step).map(|value| Tick { value, text: spell(value, step) }).collect()
}
