//! Turns the initializer of a variable into bytes and references, without building a tree for it.

use firn_schema::Data;

use super::{
    codes::constant,
    constants::{Constant, Form},
    operands::{Decoder, WRONG_TYPE, datum},
    require,
};
use crate::import::{
    body::Operand,
    data::{NOT_LINK_TIME, write_bytes},
    error::Checked,
    limits,
    types::Type,
};

/// What a member counts as towards [`limits::INITIALIZER_BYTES`]: the size of a reference in memory.
const MEMBER_BYTES: u64 = 32;

/// Writes the initializers of one module.
pub struct Initializers<'m> {
    pub decoder: Decoder<'m>,
    bytes_left: u64,
}

impl<'m> Initializers<'m> {
    pub fn new(decoder: Decoder<'m>) -> Self {
        Initializers { decoder, bytes_left: limits::INITIALIZER_BYTES }
    }

    pub fn data(&mut self, ty: Type, number: u64) -> Checked<Data> {
        let mut writer = Writer { data: Data::default(), bytes_left: &mut self.bytes_left };
        writer.write(&mut self.decoder, ty, number, 0)?;
        Ok(writer.data)
    }
}

struct Writer<'w> {
    data: Data,
    bytes_left: &'w mut u64,
}

impl Writer<'_> {
    fn spend(&mut self, bytes: u64) -> Checked<()> {
        *self.bytes_left =
            self.bytes_left.checked_sub(bytes).ok_or("initializers take more than the limit of 2 GiB")?;
        Ok(())
    }

    fn write(&mut self, decoder: &mut Decoder, ty: Type, number: u64, offset: u64) -> Checked<()> {
        let found @ Constant { form, .. } = decoder.find_constant(number)?;
        require(found.ty == ty, WRONG_TYPE)?;
        self.spend(MEMBER_BYTES)?;
        let fields = &decoder.bitcode.constants.fields;
        match (form, ty) {
            (Form::Bytes(bytes), _) => {
                self.spend(bytes.len() as u64)?;
                decoder.string(ty, bytes).map(|bytes| write_bytes(&mut self.data, offset, bytes))
            }
            (Form::Record(constant::AGGREGATE, members), Type::Aggregate(_)) => decoder.nested(|decoder| {
                decoder.for_each_member(ty, &fields[members.range()], |decoder, ty, within, member| {
                    self.write(decoder, ty, member, offset + within)
                })
            }),
            (Form::Record(constant::DATA, numbers), Type::Aggregate(_)) => {
                self.spend(8 * numbers.len() as u64)?;
                decoder.for_each_member(ty, &fields[numbers.range()], |decoder, ty, within, bits| {
                    self.write_value(decoder, datum(ty, bits)?, offset + within)
                })
            }
            _ => {
                decoder.parts_left = limits::SPLAT_LANES.into();
                let value = decoder.write_out(found)?;
                self.spend(MEMBER_BYTES * (u64::from(limits::SPLAT_LANES) - decoder.parts_left))?;
                self.write_value(decoder, value, offset).map(|()| decoder.body.clear_constants())
            }
        }
    }

    fn write_value(&mut self, decoder: &Decoder, value: Operand, offset: u64) -> Checked<()> {
        decoder.body.write_constant(&mut self.data, value, offset).ok_or_else(|| NOT_LINK_TIME.into())
    }
}
