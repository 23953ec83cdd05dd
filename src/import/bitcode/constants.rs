//! The table of globals and constants. A constant may name later ones, so one with parts stays a record until it is used.

use firn_schema::{Mode, SymbolId};

use super::{
    codes::constant,
    damaged, require,
    stream::{Block, Fields, SharedAbbreviations, signed},
    types::TypeList,
};
use crate::import::{
    body::{Assembly, BlockNumber, Operand, Value},
    error::Checked,
    intrinsic::Intrinsic,
    lexer::Span,
    symbols::Labels,
    types::{Scalar, Type},
};

#[derive(Clone, Copy)]
pub struct Constant {
    pub ty: Type,
    pub form: Form,
}

#[derive(Clone, Copy)]
pub enum Form {
    /// A value that refers to nothing in a body.
    Plain(Value),
    /// In [`Constants::bytes`].
    Bytes(Span),
    /// With its fields in [`Constants::fields`].
    Record(u64, Span),
    /// A name that starts with `llvm.`, in [`Constants::text`], and the intrinsic of that name if Firn knows one.
    Reserved(Span, Option<Intrinsic>),
    Assembly(Assembly),
}

/// The module's values by number, and after them the constants of one function after another.
#[derive(Default)]
pub struct Constants {
    entries: Vec<Constant>,
    /// How many of them all functions share.
    pub module_count: u32,
    symbol_count: u32,
    pub bytes: Vec<u8>,
    pub fields: Vec<u64>,
    /// With escapes, as in IR text.
    pub text: Vec<u8>,
    pub labels: Labels<BlockNumber>,
}

impl Constants {
    pub fn len(&self) -> u32 {
        self.entries.len() as u32
    }

    #[inline]
    pub fn get(&self, index: u32) -> Constant {
        self.entries[index as usize]
    }

    /// One of the module's own values, if it needs no body.
    pub fn plain(&self, number: u64) -> Option<Operand> {
        match *self.entries[..self.module_count as usize].get(number as usize)? {
            Constant { ty, form: Form::Plain(value) } => Some(Operand { ty, value }),
            _ => None,
        }
    }

    pub fn add_symbol(&mut self, symbol: SymbolId) {
        self.symbol_count += 1;
        self.entries.push(Constant { ty: Type::PTR, form: Form::Plain(Value::Symbol(symbol)) });
    }

    pub fn add_reserved(&mut self, name: &[u8]) {
        // No intrinsic's name is longer, and many globals could share one that is.
        let name = &name[..name.len().min(200)];
        let form = Form::Reserved(self.add_text(name.iter().copied()), Intrinsic::named(&name[b"llvm.".len()..]));
        self.entries.push(Constant { ty: Type::PTR, form });
    }

    pub fn end_module(&mut self) {
        self.module_count = self.len();
    }

    /// Reads the constants of the module, or those `within` a function.
    pub fn read(
        &mut self,
        block: Block,
        shared: &SharedAbbreviations,
        types: &TypeList,
        within: Option<SymbolId>,
    ) -> Checked<()> {
        let mut ty = Type::I32;
        block.for_each_record(shared, |record| {
            if record.code == constant::SET_TYPE {
                ty = types.get(Fields(&record.fields).next()?)?;
            } else {
                let form = self.form(record.code, Fields(&record.fields), ty, within)?;
                self.entries.push(Constant { ty, form });
            }
            Ok(())
        })
    }

    fn form(&mut self, code: u64, mut fields: Fields, ty: Type, within: Option<SymbolId>) -> Checked<Form> {
        let bits = |bits: u64| Form::Plain(Value::Bits(bits & u64::MAX >> (64 - ty.bits())));
        Ok(match (code, ty) {
            (constant::UNDEF | constant::POISON, _) => Form::Plain(Value::Undefined),
            (constant::NULL, Type::Scalar(scalar)) if !scalar.is_pointer() && ty.bits() <= 64 => bits(0),
            (constant::NULL, _) if !matches!(ty, Type::Scalar(_)) || ty.is_pointer() => Form::Plain(Value::Zero),
            (constant::INTEGER | constant::BYTE, Type::Scalar(Scalar::Int(..=64))) => {
                bits(signed(fields.next()?) as u64)
            }
            (constant::FLOAT, Type::Scalar(Scalar::Float(Mode::F32 | Mode::F64))) => bits(fields.next()?),
            (constant::STRING | constant::C_STRING, _) => {
                let start = self.bytes.len();
                self.bytes.extend(fields.0.iter().map(|&byte| byte as u8));
                self.bytes.extend((code == constant::C_STRING).then_some(0));
                Form::Bytes(Span::new(start, self.bytes.len()))
            }
            (constant::BLOCK_ADDRESS, Type::PTR) => {
                let [_, function, block] = fields.array()?;
                let (function, block) = (self.symbol(function)?, block.try_into().unwrap_or(BlockNumber::MAX));
                require(function.0 < self.symbol_count, "a `blockaddress` names no function")?;
                Form::Plain(Value::Symbol(self.labels.take(function, block, within, self.symbol_count)))
            }
            (constant::DSO_LOCAL_EQUIVALENT | constant::NO_CFI, Type::PTR) => {
                let [_, global] = fields.array()?;
                Form::Plain(Value::Symbol(self.symbol(global)?))
            }
            (constant::ASSEMBLY, Type::PTR) => Form::Assembly(self.assembly(fields)?),
            _ => {
                self.fields.extend_from_slice(fields.0);
                Form::Record(code, Span::new(self.fields.len() - fields.0.len(), self.fields.len()))
            }
        })
    }

    fn symbol(&self, number: u64) -> Checked<SymbolId> {
        match self.entries.get(number as usize).map(|constant| constant.form) {
            Some(Form::Plain(Value::Symbol(symbol))) => Ok(symbol),
            _ => Err(damaged("a constant should name a global, and does not")),
        }
    }

    fn assembly(&mut self, mut fields: Fields) -> Checked<Assembly> {
        let [_, flags] = fields.array()?;
        let mut string = || -> Checked<Span> {
            let characters = fields.next().and_then(|length| fields.take(length))?;
            Ok(self.add_text(characters.iter().map(|&character| character as u8)))
        };
        Ok(Assembly {
            template: string()?,
            constraints: string()?,
            has_side_effects: flags & 1 != 0,
            intel_syntax: flags & 4 != 0,
            may_unwind: flags & 8 != 0,
        })
    }

    fn add_text(&mut self, bytes: impl Iterator<Item = u8>) -> Span {
        let start = self.text.len();
        self.text.extend(bytes.flat_map(|byte| std::iter::repeat_n(byte, if byte == b'\\' { 2 } else { 1 })));
        Span::new(start, self.text.len())
    }
}
