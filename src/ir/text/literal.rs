//! Constants as text.

use rustc_apfloat::{Float, FloatConvert, ieee};

use crate::ir::Mode;

/// Small integers and finite `f32` and `f64` values read as numbers, and all else as bits.
pub fn print_literal(mode: Mode, bits: u128) -> String {
    let unused = 128 - mode.bits().max(1);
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
    let double = || text.parse::<f64>().ok().map(|value| ieee::Double::from_bits(value.to_bits().into()));
    match mode {
        Mode::Bool => text.parse::<bool>().ok().map(u128::from),
        Mode::Ptr => (text == "null").then_some(0),
        Mode::F16 => double().map(resized::<ieee::Half>),
        Mode::F32 => text.parse::<f32>().ok().map(|value| value.to_bits().into()),
        Mode::F64 => double().map(Float::to_bits),
        Mode::F80 => double().map(resized::<ieee::X87DoubleExtended>),
        Mode::F128 => double().map(resized::<ieee::Quad>),
        _ if !mode.is_integer() => None,
        _ if text.starts_with('-') => {
            let value = text.parse::<i128>().ok().filter(|value| *value >= -1 << (mode.bits() - 1))?;
            Some(value as u128 & mode.mask())
        }
        _ => text.parse().ok().filter(fits),
    }
}

fn resized<F: Float>(value: ieee::Double) -> u128
where
    ieee::Double: FloatConvert<F>,
{
    value.convert(&mut false).value.to_bits()
}
