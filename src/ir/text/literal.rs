//! Constants as text.

use rustc_apfloat::{Float, ieee};

use crate::ir::Mode;

/// Small integers and finite `f32` and `f64` values read as numbers, and all else as bits.
pub fn print_literal(mode: Mode, bits: u128) -> String {
    let unused = 128 - mode.bits().clamp(1, 128);
    let signed = (bits << unused) as i128 >> unused;
    match mode {
        Mode::Bool => (bits != 0).to_string(),
        Mode::Ptr if bits == 0 => "null".to_owned(),
        Mode::F32 if f32::from_bits(bits as u32).is_finite() => format!("{:?}", f32::from_bits(bits as u32)),
        Mode::F64 if f64::from_bits(bits as u64).is_finite() => format!("{:?}", f64::from_bits(bits as u64)),
        _ if mode.is_integer() && signed.unsigned_abs() <= 1 << 24 => signed.to_string(),
        _ => format!("{bits:#x}"),
    }
}

/// The bits of a literal, if it suits the mode. Hexadecimal always gives the bits themselves.
pub fn parse_literal(mode: Mode, text: &str) -> Option<u128> {
    let fits = |bits: &u128| *bits <= mode.mask();
    if let Some(digits) = text.strip_prefix("0x") {
        return u128::from_str_radix(digits, 16).ok().filter(fits).filter(|_| mode.is_data());
    }
    match mode {
        Mode::Bool => text.parse::<bool>().ok().map(u128::from),
        Mode::Ptr => (text == "null").then_some(0),
        Mode::F16 => decimal::<ieee::Half>(text),
        Mode::F32 => text.parse::<f32>().ok().map(|value| value.to_bits().into()),
        Mode::F64 => text.parse::<f64>().ok().map(|value| value.to_bits().into()),
        Mode::F80 => decimal::<ieee::X87DoubleExtended>(text),
        Mode::F128 => decimal::<ieee::Quad>(text),
        _ if !mode.is_integer() => None,
        _ if text.starts_with('-') => {
            let value = text.parse::<i128>().ok().filter(|value| *value >= -1 << (mode.bits() - 1))?;
            Some(value as u128 & mode.mask())
        }
        _ => text.parse().ok().filter(fits),
    }
}

/// Rounded once, to the format's own precision. Every format takes the spellings that `f64` does.
fn decimal<F: Float>(text: &str) -> Option<u128> {
    let double = text.parse::<f64>().ok()?;
    let value: F = match text.bytes().any(|byte| byte.is_ascii_digit()) {
        true => text.parse().ok()?,
        false if double.is_nan() => F::NAN,
        false => F::INFINITY,
    };
    Some(if double.is_sign_negative() { -value.abs() } else { value }.to_bits())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_decimal_has_the_precision_and_range_of_its_mode() {
        for (mode, text, bits) in [
            (Mode::F128, "0.1", 0x3ffb_9999_9999_9999_9999_9999_9999_999a),
            (Mode::F80, "-0.1", 0xbffb_cccc_cccc_cccc_cccd),
            (Mode::F80, "1e400", 0x452f_da76_3fc8_cb9f_f9e6),
            (Mode::F16, "1.00048828125000000001", 0x3c01),
            (Mode::F16, "1e99999999999999999999", 0x7c00),
            (Mode::F16, "-inf", 0xfc00),
            (Mode::F16, "nan", 0x7e00),
            (Mode::F16, "-0.0", 0x8000),
        ] {
            assert_eq!(parse_literal(mode, text), Some(bits), "{text}");
        }
        assert_eq!(parse_literal(Mode::F80, "1e"), None);
    }
}
