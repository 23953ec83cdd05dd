//! Response files: `@FILE` stands for the words in that file.

use std::{
    ffi::{OsStr, OsString},
    fs,
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::Path,
};

use super::DriverError;

/// Response files that name one another would never end.
const MAX_FILES: usize = 1000;

/// Puts the words of each `@FILE` in its place, for a command that runs in `directory`. As with gcc, it is an ordinary
/// argument if there is no such file.
pub fn expand(mut pending: Vec<OsString>, directory: &Path) -> Result<Vec<OsString>, DriverError> {
    let mut expanded = Vec::new();
    let mut files = 0;
    pending.reverse();
    while let Some(argument) = pending.pop() {
        let path = argument.as_bytes().strip_prefix(b"@").map(|path| directory.join(OsStr::from_bytes(path)));
        let Some(path) = path.filter(|path| path.exists()) else {
            expanded.push(argument);
            continue;
        };
        let problem = |problem| DriverError::ResponseFile { path: path.clone(), problem };
        files += 1;
        if files > MAX_FILES {
            return Err(problem("response files include one another without end"));
        }
        let text = fs::read(&path).map_err(DriverError::of_file(&path))?;
        let words = split(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text)).map_err(problem)?;
        pending.extend(words.into_iter().rev().map(OsString::from_vec));
    }
    Ok(expanded)
}

/// gcc's quoting, which is not a shell's: a backslash escapes any byte, within either kind of quotes too, and there are
/// no comments.
fn split(text: &[u8]) -> Result<Vec<Vec<u8>>, &'static str> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<Vec<u8>>, None);
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next() {
        match byte {
            0 => return Err("it holds a zero byte; save it as UTF-8, not UTF-16"),
            b'\\' => word.get_or_insert_default().extend(bytes.next()),
            _ if quote == Some(byte) => quote = None,
            b'"' | b'\'' if quote.is_none() => (quote, word) = (Some(byte), word.or(Some(Vec::new()))),
            _ if quote.is_none() && byte.is_ascii_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(byte),
        }
    }
    words.extend(word);
    if quote.is_none() { Ok(words) } else { Err("a quotation is not closed") }
}

#[cfg(test)]
mod tests {
    use super::split;

    #[test]
    fn quotes_and_backslashes_are_gccs() {
        let words = split(b"a\\ b 'c\\\\n\\'' \"d'e\"f '' #g\r\n").unwrap();
        assert_eq!(words, ["a b", "c\\n'", "d'ef", "", "#g"].map(str::as_bytes));
    }
}
