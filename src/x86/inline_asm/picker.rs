//! Gives the operands of one statement registers that do not collide.

use super::AssemblyError;
use crate::{
    ir::Register,
    x86::registers::{RBP, RegisterSet},
};

/// When an operand occupies its register.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Occupancy {
    /// Until the inputs have been read.
    Before,
    /// From when the outputs are written.
    After,
    Throughout,
}

/// One register for each request. Outputs share registers with inputs only if there are no others.
pub fn pick(requests: &[(RegisterSet, Occupancy)], clobbers: RegisterSet) -> Result<Vec<Register>, AssemblyError> {
    let mut order: Vec<usize> = (0..requests.len()).collect();
    order.sort_by_key(|&request| (requests[request].0.len(), requests[request].1 != Occupancy::Throughout));
    let mut picked = vec![RBP; requests.len()];
    let (mut before, mut after) = (RegisterSet::EMPTY, RegisterSet::EMPTY);
    for request in order {
        let (allowed, occupancy) = requests[request];
        // Whether the function needs a frame pointer is not known yet.
        let allowed = if allowed.len() == 1 { allowed } else { allowed - clobbers - RBP.into() };
        let shareable = match occupancy {
            Occupancy::Before => allowed - before,
            Occupancy::After => allowed - after,
            Occupancy::Throughout => RegisterSet::EMPTY,
        };
        let unused = allowed - before - after;
        let choices = [unused & RegisterSet::CALLER_SAVED, unused, shareable];
        picked[request] = choices.into_iter().find_map(RegisterSet::first).ok_or(AssemblyError::TooManyRegisters)?;
        if occupancy != Occupancy::After {
            before |= picked[request].into();
        }
        if occupancy != Occupancy::Before {
            after |= picked[request].into();
        }
    }
    Ok(picked)
}

#[cfg(test)]
mod tests {
    use super::{Occupancy::*, *};
    use crate::x86::registers::{Class, RAX, RCX};

    #[test]
    fn an_output_shares_with_an_input_only_if_it_must_and_may() {
        let general = Class::General.registers();
        let all_but_rax = general - RAX.into();
        assert_eq!(pick(&[(general, After), (RAX.into(), Before)], RegisterSet::EMPTY), Ok(vec![RCX, RAX]));
        assert_eq!(pick(&[(general, After), (general, Before)], all_but_rax), Ok(vec![RAX, RAX]));
        assert_eq!(
            pick(&[(general, Throughout), (general, Before)], all_but_rax),
            Err(AssemblyError::TooManyRegisters)
        );
    }
}
