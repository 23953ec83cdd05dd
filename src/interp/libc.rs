//! The functions of the C and C++ libraries that test programs use.

use super::{
    Byte, Interpreter, Outcome, Stop, Value,
    effects::address,
    libgcc,
    memory::{Kind, split},
    undefined, unsupported,
};
use crate::ir::{Mode, Passing, Signature};

impl Interpreter<'_> {
    pub(super) fn call_library(&mut self, name: &str, signature: &Signature, arguments: &[Value]) -> Outcome {
        let arguments = rejoin_halves(signature, arguments);
        let word = |value: Value| Ok(value.demand("an argument of a library function")? as u64);
        let result = match (name, &arguments[..]) {
            ("abort", _) => return Err(Stop::Trap),
            ("exit" | "_exit" | "_Exit", &[status]) => return Err(Stop::Exit(word(status)? as i32)),
            ("longjmp" | "_longjmp" | "siglongjmp", &[buffer, result]) => {
                return self.long_jump(address(buffer)?, word(result)?.max(1));
            }
            ("__cxa_throw", &[exception, kind, destructor]) if destructor.known() == Some(0) => {
                return self.throw(address(exception)?, address(kind)?);
            }
            ("__cxa_throw", _) => return unsupported("a throw of an object that has a destructor"),
            ("__cxa_rethrow", _) => return self.unwind(self.exceptions.caught.last().copied().ok_or(Stop::Trap)?),
            ("_Unwind_Resume", &[exception]) => return self.unwind(address(exception)?),
            ("memset", &[to, byte, size]) => {
                self.spend(word(size)? / 16)?;
                self.memory.write(address(to)?, word(size)?, 1)?.fill(byte.into());
                to
            }
            ("printf", &[format, ref rest @ ..]) => {
                let text = self.format(address(format)?, rest)?;
                self.print(&text)?
            }
            _ => match libgcc::evaluate(name, &arguments) {
                Some(result) => result?,
                None => self
                    .on_words(name, &arguments.iter().map(|&argument| word(argument)).collect::<Outcome<Vec<_>>>()?)?,
            },
        };
        let results = match &signature.results[..] {
            [_, _] => vec![result.lane(Mode::I64x2, 0), result.lane(Mode::I64x2, 1)],
            results => results.iter().map(|only| result.map(|bits| bits & only.mode.mask())).collect(),
        };
        self.deliver(&results);
        Ok(())
    }

    /// The functions that return, and whose arguments are all integers and pointers.
    fn on_words(&mut self, name: &str, words: &[u64]) -> Outcome<Value> {
        Ok(Value::from(match (name, words) {
            ("putchar", &[character]) => self.print(&[character as u8]).map(|_| character)?,
            ("puts", &[string]) => {
                let line = [self.string(string, usize::MAX)?, vec![b'\n']].concat();
                return self.print(&line);
            }
            ("abs", &[number]) => (number as i32).unsigned_abs().into(),
            ("labs" | "llabs", &[number]) => (number as i64).unsigned_abs(),
            ("memcpy" | "memmove", &[to, from, size]) => {
                self.spend(size / 16)?;
                if name == "memcpy" {
                    self.memory.copy(to, from, size, 1)
                } else {
                    self.memory.shift(to, from, size, 1)
                }?;
                to
            }
            ("memcmp" | "bcmp", &[left, right, size]) => self.compare(left, right, size, false)?,
            ("strcmp", &[left, right]) => self.compare(left, right, u64::MAX, true)?,
            ("strncmp", &[left, right, size]) => self.compare(left, right, size, true)?,
            ("strlen", &[string]) => self.string(string, usize::MAX)?.len() as u64,
            ("strcpy", &[to, from]) => {
                let size = self.string(from, usize::MAX)?.len() as u64 + 1;
                self.memory.copy(to, from, size, 1).map(|()| to)?
            }
            ("malloc" | "_Znwm" | "_Znam" | "__cxa_allocate_exception", &[size]) | ("realloc", &[0, size]) => {
                self.heap(size)?
            }
            ("calloc", &[count, size]) => {
                let block = self.heap(count.saturating_mul(size))?;
                self.memory.write(block, count * size, 1)?.fill(Byte::default());
                block
            }
            ("realloc", &[old, size]) => {
                let (kept, block) = (self.heap_size(old)?.min(size), self.heap(size)?);
                self.memory.copy(block, old, kept, 1)?;
                self.memory.free(old);
                block
            }
            ("free" | "_ZdlPv" | "_ZdlPvm" | "_ZdaPv" | "_ZdaPvm" | "__cxa_free_exception", &[block, ..]) => {
                if block != 0 {
                    self.heap_size(block)?;
                    self.memory.free(block);
                }
                0
            }
            ("setjmp" | "_setjmp" | "__sigsetjmp", &[buffer, ..]) => self.set_jump(buffer).map(|()| 0)?,
            ("__cxa_begin_catch", &[exception]) => {
                self.exceptions.caught.push(exception);
                return self.caught_object(exception);
            }
            ("__cxa_get_exception_ptr", &[exception]) => return self.caught_object(exception),
            ("__cxa_end_catch", _) => self.exceptions.caught.pop().unwrap_or(0),
            _ => return unsupported(format!("`{}`, which is neither in the unit nor built in", name.escape_debug())),
        }))
    }

    fn print(&mut self, text: &[u8]) -> Outcome<Value> {
        self.spend(text.len() as u64)?;
        self.output.extend_from_slice(text);
        Ok((text.len() as u64).into())
    }

    pub(super) fn string(&mut self, address: u64, limit: usize) -> Outcome<Vec<u8>> {
        let bytes = self.memory.string(address, limit)?;
        self.spend(bytes.len() as u64).map(|()| bytes)
    }

    fn compare(&mut self, left: u64, right: u64, size: u64, stops_at_zero: bool) -> Outcome<u64> {
        for offset in 0..size {
            self.spend(1)?;
            let mut byte = |start: u64| self.memory.load(start.wrapping_add(offset), 1, 1)?.demand("a compared byte");
            let (a, b) = (byte(left)?, byte(right)?);
            if a != b || stops_at_zero && a == 0 {
                return Ok(a.wrapping_sub(b) as u64);
            }
        }
        Ok(0)
    }

    fn heap(&mut self, size: u64) -> Outcome<u64> {
        let block = self.memory.allocate(size, 16, Kind::Heap)?;
        self.spend(size / 64).map(|()| block)
    }

    fn heap_size(&self, block: u64) -> Outcome<u64> {
        match self.memory.object(block) {
            Some((size, Kind::Heap)) if split(block).1 == 0 => Ok(size),
            _ => undefined("freeing something that is not a block of the heap"),
        }
    }
}

/// The arguments with each 128-bit integer that lowering has split in one piece again.
fn rejoin_halves(signature: &Signature, arguments: &[Value]) -> Vec<Value> {
    let mut pieces = signature.params.iter().zip(arguments);
    std::iter::from_fn(|| {
        let (param, &low) = pieces.next()?;
        let high = (param.passing == Passing::LowHalf).then(|| pieces.next()).flatten();
        Some(high.map_or(low, |(_, high)| low.beside(high.map(|bits| bits << 64))))
    })
    .collect()
}
