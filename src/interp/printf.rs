//! `printf` for integers, characters, strings and `double`.

use super::{Interpreter, Outcome, Stop, Value, effects::address, undefined, unsupported, value::signed};
use crate::ir::Mode;

/// No field is wider or more precise than this.
const LONGEST_FIELD: usize = 4096;

/// What stands between a `%` and its letter.
struct Field<'f> {
    flags: &'f [u8],
    width: usize,
    precision: Option<usize>,
    mode: Mode,
}

fn take<'f>(rest: &mut &'f [u8], bytes: &[u8]) -> &'f [u8] {
    let len = rest.iter().take_while(|byte| bytes.contains(byte)).count();
    rest.split_off(..len).unwrap_or_default()
}

impl<'f> Field<'f> {
    fn read(rest: &mut &'f [u8]) -> Outcome<Field<'f>> {
        let number = |rest: &mut &[u8]| {
            let add_digit =
                |sum: usize, digit: &u8| Some(sum * 10 + usize::from(digit - b'0')).filter(|&sum| sum <= LONGEST_FIELD);
            take(rest, b"0123456789").iter().try_fold(0, add_digit).ok_or(Stop::Limit("the width of a printed field"))
        };
        let (flags, width) = (take(rest, b"-+ 0"), number(rest)?);
        let precision = (!take(rest, b".").is_empty()).then(|| number(rest)).transpose()?;
        let mode = match take(rest, b"hlzjt") {
            b"" => Mode::I32,
            b"h" => Mode::I16,
            b"hh" => Mode::I8,
            _ => Mode::I64,
        };
        Ok(Field { flags, width, precision, mode })
    }

    fn sign(&self, negative: bool) -> &'static str {
        let positive = ["+", " "].into_iter().find(|sign| self.flags.contains(&sign.as_bytes()[0]));
        if negative { "-" } else { positive.unwrap_or("") }
    }

    fn integer(&self, sign: &str, digits: String) -> Vec<u8> {
        let digits = format!("{:0>1$}", digits.trim_start_matches('0'), self.precision.unwrap_or(1));
        self.pad(sign, digits.as_bytes(), self.precision.is_none())
    }

    fn pad(&self, sign: &str, body: &[u8], takes_zeros: bool) -> Vec<u8> {
        let (sign, missing) = (sign.as_bytes(), self.width.saturating_sub(sign.len() + body.len()));
        if self.flags.contains(&b'-') {
            [sign, body, &vec![b' '; missing]].concat()
        } else if takes_zeros && self.flags.contains(&b'0') {
            [sign, &vec![b'0'; missing], body].concat()
        } else {
            [&vec![b' '; missing], sign, body].concat()
        }
    }

    fn float(&self, letter: u8, number: f64) -> Vec<u8> {
        let (magnitude, precision) = (number.abs(), self.precision.unwrap_or(6));
        let scientific = |precision: usize| {
            let text = format!("{magnitude:.precision$e}");
            let (digits, exponent) = text.split_once('e').unwrap_or_default();
            (digits.to_owned(), exponent.parse::<i32>().ok())
        };
        let (digits, exponent) = match (letter, precision.max(1)) {
            _ if !number.is_finite() => (magnitude.to_string().to_lowercase(), None),
            (b'f', _) => (format!("{magnitude:.precision$}"), None),
            (b'e', _) => scientific(precision),
            (_, significant) => match scientific(significant - 1) {
                (_, Some(exponent)) if (-4..significant as i32).contains(&exponent) => {
                    (format!("{magnitude:.0$}", (significant as i32 - 1 - exponent) as usize), None)
                }
                other => other,
            },
        };
        let is_trimmed = letter == b'g' && digits.contains('.');
        let digits = if is_trimmed { digits.trim_end_matches('0').trim_end_matches('.') } else { &digits };
        let text = exponent.map_or(digits.to_owned(), |exponent| format!("{digits}e{exponent:+03}"));
        self.pad(self.sign(number.is_sign_negative()), text.as_bytes(), number.is_finite())
    }
}

impl Interpreter<'_> {
    pub(super) fn format(&mut self, format: u64, arguments: &[Value]) -> Outcome<Vec<u8>> {
        let format = self.string(format, usize::MAX)?;
        let (mut rest, mut arguments, mut text) = (format.as_slice(), arguments.iter(), Vec::new());
        while let Some(&byte) = rest.split_off_first() {
            if byte != b'%' {
                text.push(byte);
                continue;
            }
            let field = Field::read(&mut rest)?;
            match rest.split_off_first() {
                Some(b'%') => text.push(b'%'),
                letter => match letter.zip(arguments.next()) {
                    Some((&letter, &argument)) => text.extend(self.convert(&field, letter, argument)?),
                    None => return undefined("a format that does not match its arguments"),
                },
            }
        }
        Ok(text)
    }

    fn convert(&mut self, field: &Field, letter: u8, argument: Value) -> Outcome<Vec<u8>> {
        let whole = || argument.map(|bits| bits & field.mode.mask()).demand("a printed number");
        Ok(match letter {
            b'd' | b'i' => {
                let number = signed(field.mode, whole()?);
                field.integer(field.sign(number < 0), number.unsigned_abs().to_string())
            }
            b'u' => field.integer("", whole()?.to_string()),
            b'o' => field.integer("", format!("{:o}", whole()?)),
            b'x' => field.integer("", format!("{:x}", whole()?)),
            b'X' => field.integer("", format!("{:X}", whole()?)),
            b'c' | b's' if field.mode == Mode::I64 => return unsupported("printf of wide characters"),
            b'c' => field.pad("", &[whole()? as u8], false),
            b's' => field.pad("", &self.string(address(argument)?, field.precision.unwrap_or(usize::MAX))?, false),
            b'f' | b'e' | b'g' if argument.is_nan(Mode::F64) => field.float(letter, f64::NAN),
            b'f' | b'e' | b'g' => field.float(letter, f64::from_bits(argument.demand("a printed number")? as u64)),
            _ => return unsupported(format!("the conversion `%{}` of printf", letter.escape_ascii())),
        })
    }
}
