//! A unit's text, read from a file or made by the front end.

use std::{
    ffi::OsString,
    fs::File,
    io::{self, Read},
    path::Path,
    sync::Arc,
};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use firn_schema::FailureKind;

use super::{
    CompileError, Options, UnitState, archive,
    frontend::{Clang, FrontEndError, Language, Translation, has_extension},
    table::Stage,
};
use crate::ir::text::{self, ParseError};

/// No more than this is read, so that an endless file is refused. It is past what the importer takes.
pub(super) const MOST_BYTES: u64 = (1 << 31) + 1;

/// LLVM IR as text or bitcode, or Firn's own text.
#[derive(Clone, Debug)]
pub struct Input {
    /// What messages call it. If it ends in `.firn`, so is the text.
    pub name: String,
    pub text: Vec<u8>,
}

impl Input {
    /// Reads a file, or standard input for `-`. C and C++ go through clang.
    pub fn read(path: &Path, options: &Options) -> Result<Input, CompileError> {
        Input::read_with(path, options, &[])
    }

    /// The same with more arguments for clang.
    pub fn read_with(path: &Path, options: &Options, arguments: &[OsString]) -> Result<Input, CompileError> {
        let name = if path == Path::new("-") { "<stdin>".into() } else { path.display().to_string() };
        match Language::of_path(path) {
            Some(language) => Input::translate(
                name,
                Translation { arguments, ..Translation::of(path, language, options.settings().level) },
            ),
            None => Input::read_text(name, path),
        }
    }

    /// Reads IR, whatever the file is called. The path may lead into an archive.
    pub fn read_text(name: String, path: &Path) -> Result<Input, CompileError> {
        Ok(Input { text: read(path).map_err(|error| unreadable(&name, error))?, name })
    }

    /// Runs the front end.
    pub fn translate(name: String, translation: Translation) -> Result<Input, CompileError> {
        File::open(translation.path).map_err(|error| unreadable(&name, error))?;
        let text = Clang::find().and_then(|clang| clang.translate(translation)).map_err(|error| {
            let kind =
                if let FrontEndError::Rejected(_) = error { FailureKind::Input } else { FailureKind::Environment };
            CompileError::at(kind, &name, error)
        })?;
        Ok(Input { name, text })
    }

    pub(super) fn is_firn(&self) -> bool {
        has_extension(Path::new(&self.name), "firn")
    }

    /// The unit that `.firn` text describes, at the stage that it names.
    pub(super) fn parse_firn(&self, options: &Options) -> Result<UnitState, CompileError> {
        let invalid = |cause: String| CompileError::at(FailureKind::Input, &self.name, cause);
        let source = str::from_utf8(&self.text).map_err(|error| invalid(format!("the text is not UTF-8: {error}")))?;
        let module = text::parse(source, &options.setup().registry()).map_err(|error| self.locate(source, &error))?;
        match module.stage.map_or(Ok(Stage::Import), |name| name.parse()).map_err(invalid)? {
            Stage::Emit => Err(invalid("there are no graphs after `emit`".into())),
            stage => Ok(UnitState::new(stage, Arc::new(module.unit), module.bodies)),
        }
    }

    fn locate(&self, source: &str, ParseError { span, message }: &ParseError) -> CompileError {
        let before = &source[..span.start];
        let line = before.matches('\n').count() + 1;
        let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
        let title = Level::ERROR.no_name().primary_title(format!("{}:{line}:{column}: {message}", self.name));
        let snippet = Snippet::source(source).annotation(AnnotationKind::Primary.span(span.clone()));
        CompileError::new(FailureKind::Input, message, Renderer::plain().render(&[title.element(snippet)]))
    }
}

fn unreadable(name: &str, error: io::Error) -> CompileError {
    CompileError::at(FailureKind::Input, name, format!("cannot read the file: {error}"))
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    if path == Path::new("-") {
        io::stdin().take(MOST_BYTES).read_to_end(&mut text)?;
    } else {
        let file = match File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotADirectory => return archive::read_within(path),
            file => file?,
        };
        text.reserve_exact(file.metadata()?.len().min(MOST_BYTES) as usize + 1);
        file.take(MOST_BYTES).read_to_end(&mut text)?;
    }
    Ok(text)
}
