//! Has clang turn C and C++ into LLVM IR. None of LLVM's passes run.

use std::{
    env,
    ffi::{OsStr, OsString},
    fs,
    io::{self, Write},
    ops::RangeInclusive,
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
    sync::atomic::AtomicBool,
};

use anstream::{AutoStream, ColorChoice};

use super::subprocess::output_unless_cancelled;
use crate::import::{is_readable_bitcode, support::KEEP_VARIABLES};

/// The `clang-NN` that are looked for, from the oldest whose IR Firn reads to well past the newest there is.
const VERSIONS: RangeInclusive<u32> = 14..=40;

/// In bytes. Linux takes 128 KiB in one argument, and in all a quarter of the stack's size.
const LONGEST_LINE: usize = 64 << 10;

/// A clang that was found.
#[derive(Clone, Debug)]
pub struct Clang {
    program: PathBuf,
}

/// What a source file is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    C,
    PreprocessedC,
    Cpp,
    PreprocessedCpp,
}

/// One file for clang to translate.
#[derive(Clone, Copy, Debug)]
pub struct Translation<'a> {
    /// `-` is standard input.
    pub path: &'a Path,
    pub language: Language,
    /// Sets macros such as `__OPTIMIZE__`, and whether the IR has aliasing and lifetime facts.
    pub level: u8,
    /// More of clang's arguments. An `-O` among them overrides `level`.
    pub arguments: &'a [OsString],
    /// Where clang runs, if not here.
    pub directory: Option<&'a Path>,
    /// Clang's warnings and errors go to standard error, in colour if that is a terminal.
    pub show_diagnostics: bool,
    /// Clang is killed once this is set. Its messages are then never shown.
    pub cancelled: Option<&'a AtomicBool>,
}

/// How clang writes IR. Bitcode is much the quicker.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Bitcode,
    Text,
}

/// Why there is no IR.
#[derive(Debug, thiserror::Error)]
pub enum FrontEndError {
    #[error(
        "C and C++ need clang 14 or later, and there is none on PATH\n\
         install it (`apt install clang`, `dnf install clang` or `pacman -S clang`), or set FIRN_CLANG to its path"
    )]
    Missing,
    #[error("FIRN_CLANG is `{}`, which is not a program that can be run", .0.display())]
    BadSetting(OsString),
    #[error("cannot run {}: {error}", program.display())]
    Start { program: PathBuf, error: io::Error },
    /// Holds clang's messages, unless they were shown.
    #[error("clang rejected the source\n{}", .0.trim_end())]
    Rejected(String),
    #[error("{} was stopped ({status})", program.display())]
    Killed { program: PathBuf, status: std::process::ExitStatus },
}

impl<'a> Translation<'a> {
    /// With no more arguments, in the current folder, and with clang's messages in the error.
    pub fn of(path: &'a Path, language: Language, level: u8) -> Translation<'a> {
        Translation { path, language, level, arguments: &[], directory: None, show_diagnostics: false, cancelled: None }
    }

    /// Only text can be added to. It is also what a source gets that could not be read a second time.
    fn first_form(&self) -> Form {
        let is_added_to = self.level == 0 || has_intel_syntax(self.arguments);
        let is_file = self.path != Path::new("-") && self.directory.unwrap_or(Path::new("")).join(self.path).is_file();
        if is_file && !is_added_to { Form::Bitcode } else { Form::Text }
    }
}

impl Language {
    /// The language that gcc takes a file with this name to be in.
    pub fn of_path(path: &Path) -> Option<Language> {
        let extension = path.extension()?.to_str()?;
        Some(match extension.to_ascii_lowercase().as_str() {
            "c" if extension == "C" => Language::Cpp,
            "c" => Language::C,
            "i" => Language::PreprocessedC,
            "cc" | "cp" | "cxx" | "cpp" | "c++" => Language::Cpp,
            "ii" => Language::PreprocessedCpp,
            _ => return None,
        })
    }

    /// Its name after `-x`.
    pub fn name(self) -> &'static str {
        match self {
            Language::C => "c",
            Language::PreprocessedC => "cpp-output",
            Language::Cpp => "c++",
            Language::PreprocessedCpp => "c++-cpp-output",
        }
    }
}

impl Clang {
    /// `FIRN_CLANG`, or else `clang` on PATH, or else the newest `clang-NN`.
    pub fn find() -> Result<Clang, FrontEndError> {
        let program = match env::var_os("FIRN_CLANG").filter(|setting| !setting.is_empty()) {
            Some(setting) => which::which(&setting).map_err(|_| FrontEndError::BadSetting(setting))?,
            None => {
                let numbered = VERSIONS.rev().map(|version| format!("clang-{version}"));
                let mut names = std::iter::once("clang".to_owned()).chain(numbered);
                names.find_map(|name| which::which(name).ok()).ok_or(FrontEndError::Missing)?
            }
        };
        Ok(Clang { program })
    }

    /// Where it is.
    pub fn program(&self) -> &Path {
        &self.program
    }

    /// Clang with the defaults that Firn's objects call for, which later arguments can override.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(["-Qunused-arguments", "-fPIE"]);
        command
    }

    /// The command that [`Clang::translate`] runs first.
    pub fn translation_command(&self, translation: Translation) -> Command {
        self.command_for(translation, translation.first_form())
    }

    fn command_for(&self, translation: Translation, form: Form) -> Command {
        let mut command = self.command();
        // Its messages will come through a pipe, so clang cannot tell where they end up.
        let is_relayed = form == Form::Bitcode && translation.show_diagnostics;
        if is_relayed && AutoStream::choice(&io::stderr()) != ColorChoice::Never {
            command.arg("-fcolor-diagnostics");
        }
        command.arg(format!("-O{}", translation.level)).args(translation.arguments);
        // At -O0 clang would mark each function as never to be optimized, and a stored run could not go on at -O2.
        command.args(["-Xclang", "-disable-llvm-passes", "-Xclang", "-disable-O0-optnone"]);
        command.arg(if form == Form::Bitcode { "-c" } else { "-S" });
        command.args(["-emit-llvm", "-o", "-", "-x", translation.language.name()]);
        command.arg(as_operand(translation.path));
        if let Some(directory) = translation.directory {
            command.current_dir(directory);
        }
        command
    }

    fn run(&self, translation: Translation, form: Form) -> Result<Output, FrontEndError> {
        let run = |command: &mut Command| {
            command.stdin(if translation.path == Path::new("-") { Stdio::inherit() } else { Stdio::null() });
            let is_shown = translation.show_diagnostics && form == Form::Text;
            command.stderr(if is_shown { Stdio::inherit() } else { Stdio::piped() });
            match translation.cancelled {
                Some(cancelled) => output_unless_cancelled(command, cancelled),
                None => command.output(),
            }
        };
        let program = || self.program.clone();
        let output = with_short_line(&mut self.command_for(translation, form), run)
            .map_err(|error| FrontEndError::Start { program: program(), error })?;
        output.status.code().ok_or_else(|| FrontEndError::Killed { program: program(), status: output.status })?;
        Ok(output)
    }

    /// A file's unoptimized IR, as bitcode or as text.
    pub fn translate(&self, translation: Translation) -> Result<Vec<u8>, FrontEndError> {
        if translation.first_form() == Form::Bitcode {
            // To write bitcode, clang parses the assembly outside functions, and rejects some that GNU `as` takes. So
            // a failure counts only if text fails too.
            let output = self.run(translation, Form::Bitcode)?;
            if output.status.success() && is_readable_bitcode(&output.stdout) {
                if translation.show_diagnostics {
                    io::stderr().write_all(&output.stderr).ok();
                }
                return Ok(output.stdout);
            }
        }
        let Output { status, stdout: mut text, stderr } = self.run(translation, Form::Text)?;
        if !status.success() {
            return Err(FrontEndError::Rejected(String::from_utf8_lossy(&stderr).into_owned()));
        }
        // The IR gives the syntax of each statement, but not that of the assembly outside functions.
        if has_intel_syntax(translation.arguments)
            && let Some(first) = memchr::memmem::find(&text, b"\nmodule asm ")
        {
            text.splice(first..first, *b"\nmodule asm \".intel_syntax noprefix\"");
            text.extend(b"module asm \".att_syntax\"\n");
        }
        if translation.level == 0 {
            text.extend(format!("!{KEEP_VARIABLES} = !{{}}\n").bytes());
        }
        Ok(text)
    }
}

/// Whether clang's arguments ask for inline assembly in Intel's syntax.
pub fn has_intel_syntax(arguments: &[OsString]) -> bool {
    arguments
        .iter()
        .rfind(|flag| flag.as_encoded_bytes().starts_with(b"-masm="))
        .is_some_and(|flag| flag == "-masm=intel")
}

/// Whether a file's name ends so, in either case.
pub fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

/// Runs clang, gcc or the assembler. Arguments that may be too long for the kernel reach it through a response file.
pub fn with_short_line<T>(command: &mut Command, run: impl FnOnce(&mut Command) -> io::Result<T>) -> io::Result<T> {
    if command.get_args().map(|word| word.len() + 1).sum::<usize>() <= LONGEST_LINE {
        return run(command);
    }
    let mut text = Vec::new();
    for word in command.get_args() {
        text.push(b'"');
        for &byte in word.as_encoded_bytes() {
            text.extend(matches!(byte, b'"' | b'\\').then_some(b'\\').into_iter().chain([byte]));
        }
        text.extend(b"\"\n");
    }
    let file = tempfile::NamedTempFile::with_prefix("firn-")?;
    fs::write(&file, text)?;
    let mut short = Command::new(command.get_program());
    short.current_dir(command.get_current_dir().unwrap_or(Path::new(".")));
    run(short.arg([OsStr::new("@"), file.path().as_os_str()].join(OsStr::new(""))))
}

/// A path that no program takes for an option or a response file.
pub fn as_operand(path: &Path) -> PathBuf {
    let name: &OsStr = path.as_ref();
    match name.as_encoded_bytes() {
        [b'-' | b'@', _, ..] => Path::new(".").join(path),
        _ => path.to_owned(),
    }
}
