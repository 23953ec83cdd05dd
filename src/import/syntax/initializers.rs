//! Turns the initializer of a variable into bytes and references as it is read, so that no tree is built for it and
//! zeros cost nothing.

use firn_schema::Data;

use super::Parser;
use crate::import::{
    data::{NOT_LINK_TIME, write_bytes},
    error::{Fault, Result},
    lexer::TokenKind,
    types::Type,
};

impl Parser<'_, '_> {
    pub(super) fn initializer(&mut self, ty: Type) -> Result<Data> {
        let mut data = Data::default();
        self.initialize(&mut data, ty, 0)?;
        Ok(data)
    }

    fn initialize(&mut self, data: &mut Data, ty: Type, offset: u64) -> Result<()> {
        if matches!(ty, Type::Aggregate(_)) && matches!(self.token.kind, TokenKind::Punctuation(_)) {
            return self.nested(|parser| {
                parser.for_each_element(ty, |parser, ty, within| parser.initialize(data, ty, offset + within))
            });
        }
        if self.word() == b"c" {
            return self.byte_string(ty).map(|bytes| write_bytes(data, offset, &bytes));
        }
        let span = self.token.span;
        let constant = self.value(ty)?;
        let written = self.body.write_constant(data, constant, offset).ok_or_else(|| Fault::new(span, NOT_LINK_TIME));
        self.body.clear_constants();
        written
    }
}
