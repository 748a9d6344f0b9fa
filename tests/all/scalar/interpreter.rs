//! Runs a small subset of textual IR with poison and undefined behaviour made visible, which hardware hides.
//!
//! It knows integers, byte addresses, one-index `getelementptr`, and the intrinsics that the passes emit.

use std::collections::HashMap;

/// The size in bytes of each of the two objects in memory.
pub const OBJECT: usize = 2048;

/// An integer's bits, or `None` for poison.
type Bits = Option<u128>;

/// Why a run gave no result.
#[derive(Debug, PartialEq)]
pub enum Stop {
    Undefined(String),
    OutOfFuel,
}

#[derive(Clone, Copy)]
enum Operand {
    /// A value or a label.
    Slot(usize),
    Constant(Bits),
}

#[derive(Default)]
struct Instruction {
    text: String,
    result: usize,
    /// The opcode, then flags, predicate and callee.
    words: Vec<String>,
    widths: Vec<u32>,
    operands: Vec<Operand>,
}

pub struct Program {
    slots: usize,
    entry: usize,
    blocks: HashMap<usize, Vec<Instruction>>,
}

impl Program {
    /// Reads the first definition in LLVM's printed form. Its entry block has a name.
    pub fn parse(module: &str) -> Program {
        let mut lines =
            module.lines().skip_while(|line| !line.starts_with("define")).take_while(|&line| line != "}");
        let mut slots: HashMap<String, usize> = HashMap::new();
        let mut slot = |name: &str| {
            let next = slots.len();
            *slots.entry(name.to_owned()).or_insert(next)
        };
        let tokens = |line: &str| -> Vec<String> {
            let code = line.split([';', '!']).next().unwrap();
            code.split([' ', ',', '(', ')', '[', ']'])
                .filter(|token| !token.is_empty())
                .map(str::to_owned)
                .collect()
        };
        let parameters = tokens(lines.next().unwrap());
        let parameters = parameters.iter().filter_map(|token| token.strip_prefix('%')).map(&mut slot).count();
        let (mut blocks, mut current) = (HashMap::<usize, Vec<Instruction>>::new(), 0);
        for line in lines.filter(|line| !line.is_empty()) {
            let mut words = tokens(line).into_iter().peekable();
            let Some(first) = words.peek().cloned() else { continue };
            if let Some(label) = first.strip_suffix(':') {
                current = slot(label);
                continue;
            }
            let mut instruction = Instruction { text: line.to_owned(), ..Instruction::default() };
            if let Some(name) = first.strip_prefix('%') {
                instruction.result = slot(name);
                words.nth(1);
            }
            while let Some(word) = words.next() {
                match word.as_str() {
                    "align" => drop(words.next()),
                    _ if word == "ptr" || word.ends_with('*') => instruction.widths.push(64),
                    "true" | "false" => {
                        instruction.operands.push(Operand::Constant(Some((word == "true").into())))
                    }
                    "undef" | "poison" => instruction.operands.push(Operand::Constant(None)),
                    _ if word.starts_with('%') => instruction.operands.push(Operand::Slot(slot(&word[1..]))),
                    _ => match (
                        word.parse::<i128>(),
                        word.strip_prefix('i').and_then(|bits| bits.parse().ok()),
                    ) {
                        (Ok(number), _) => {
                            let bits = *instruction.widths.last().unwrap();
                            instruction
                                .operands
                                .push(Operand::Constant(Some(truncate(number as u128, bits))));
                        }
                        (_, Some(bits)) => instruction.widths.push(bits),
                        _ => instruction.words.push(word),
                    },
                }
            }
            blocks.entry(current).or_default().push(instruction);
        }
        Program { slots: slots.len(), entry: parameters, blocks }
    }

    ///  Storing or returning poison counts as undefined.
    pub fn run(&self, arguments: &[u64], memory: &mut [u8], fuel: u32) -> Result<u64, Stop> {
        let mut values: Vec<Bits> = arguments.iter().map(|&argument| Some(argument.into())).collect();
        values.resize(self.slots, None);
        let (mut previous, mut block) = (usize::MAX, self.entry);
        for _ in 0..fuel {
            let mut entering = Vec::new();
            for instruction in &self.blocks[&block] {
                let op = instruction.words[0].as_str();
                if op != "phi" {
                    entering.drain(..).for_each(|(slot, value)| values[slot] = value);
                }
                let read = |index: usize| match instruction.operands[index] {
                    Operand::Slot(slot) => values[slot],
                    Operand::Constant(bits) => bits,
                };
                let label = |index: usize| match instruction.operands[index] {
                    Operand::Slot(slot) => slot,
                    Operand::Constant(_) => unreachable!("{}", instruction.text),
                };
                let undefined = || Stop::Undefined(instruction.text.clone());
                match op {
                    "phi" => {
                        let entry = (0..).step_by(2).find(|&index| label(index + 1) == previous).unwrap();
                        entering.push((instruction.result, read(entry)));
                    }
                    "br" if instruction.operands.len() == 1 => (previous, block) = (block, label(0)),
                    "br" => (previous, block) = (block, label(2 - read(0).ok_or_else(undefined)? as usize)),
                    "ret" => return Ok(read(0).ok_or_else(undefined)? as u64),
                    "store" | "call" if instruction.result == 0 => {
                        instruction.write(read, memory).ok_or_else(undefined)?
                    }
                    _ => {
                        values[instruction.result] =
                            instruction.compute(read, memory).ok_or_else(undefined)?
                    }
                }
            }
        }
        Err(Stop::OutOfFuel)
    }
}

impl Instruction {
    fn has(&self, word: &str) -> bool {
        self.words.iter().any(|own| own == word)
    }

    fn intrinsic(&self) -> &str {
        self.words.iter().find_map(|word| word.strip_prefix("@llvm.")?.split('.').next()).unwrap()
    }

    /// `None` for undefined behaviour.
    fn write(&self, read: impl Fn(usize) -> Bits, memory: &mut [u8]) -> Option<()> {
        if self.words[0] == "store" {
            let size = self.widths[0] as usize / 8;
            memory.get_mut(span(read(1), size)?)?.copy_from_slice(&read(0)?.to_le_bytes()[..size]);
            return Some(());
        }
        let size = usize::try_from(read(2)?).ok()?;
        if size == 0 {
            return Some(());
        }
        let to = span(read(0), size)?;
        if self.intrinsic() == "memset" {
            memory[to].fill(read(1)? as u8);
            return Some(());
        }
        let from = span(read(1), size)?;
        let overlap = from != to && from.start < to.end && to.start < from.end;
        (!overlap || self.intrinsic() == "memmove").then(|| memory.copy_within(from, to.start))
    }

    /// `None` for undefined behaviour.
    fn compute(&self, read: impl Fn(usize) -> Bits, memory: &[u8]) -> Option<Bits> {
        let (op, bits) = (self.words[0].as_str(), *self.widths.first()?);
        Some(match op {
            "load" => {
                let bytes = memory.get(span(read(0), bits as usize / 8)?)?;
                Some(bytes.iter().rev().fold(0, |value, &byte| value << 8 | u128::from(byte)))
            }
            "select" => read(0).and_then(|condition| read(2 - condition as usize)),
            "sext" => read(0).map(|value| truncate(signed(value, bits) as u128, self.widths[1])),
            "zext" | "trunc" | "bitcast" | "ptrtoint" => read(0).map(|value| truncate(value, self.widths[1])),
            "getelementptr" => read(0).zip(read(1)).and_then(|(base, index)| {
                let address = base as i128 + signed(index, self.widths[2]) * i128::from(bits / 8);
                let is_inside = [base as i128, address].iter().all(|at| span(Some(*at as u128), 0).is_some());
                (is_inside || !self.has("inbounds")).then(|| truncate(address as u128, 64))
            }),
            "udiv" | "urem" | "sdiv" | "srem" => {
                let divisor = read(1).filter(|&divisor| divisor != 0)?;
                let Some(dividend) = read(0) else { return (signed(divisor, bits) != -1).then_some(None) };
                let [a, b] = [dividend, divisor]
                    .map(|value| if op < "u" { signed(value, bits) } else { value as i128 });
                if b == -1 && a == -1 << (bits - 1) {
                    return None;
                }
                Some(truncate(if op.ends_with("div") { a / b } else { a % b } as u128, bits))
            }
            _ => read(0).zip(read(1)).and_then(|(a, b)| self.binary(a, b, bits)),
        })
    }

    fn binary(&self, a: u128, b: u128, bits: u32) -> Bits {
        let (sa, sb) = (signed(a, bits), signed(b, bits));
        let shift = || (b < bits.into()).then_some(b as u32);
        let name = if self.words[0] == "call" { self.intrinsic() } else { &self.words[0] };
        let (as_unsigned, as_signed) = match name {
            "add" => (a.wrapping_add(b), sa.wrapping_add(sb)),
            "sub" => (a.wrapping_sub(b), sa.wrapping_sub(sb)),
            "mul" => (a.wrapping_mul(b), sa.wrapping_mul(sb)),
            "shl" => (a << shift()?, sa << shift()?),
            "lshr" => return Some(a >> shift()?),
            "ashr" => return Some(truncate((sa >> shift()?) as u128, bits)),
            "and" => return Some(a & b),
            "or" => return Some(a | b),
            "xor" => return Some(a ^ b),
            "umin" => return Some(a.min(b)),
            "umax" => return Some(a.max(b)),
            "smin" => return Some(if sa < sb { a } else { b }),
            "smax" => return Some(if sa > sb { a } else { b }),
            "icmp" => {
                let predicate = self.words.last().unwrap().as_str();
                let order = if predicate.starts_with('s') { sa.cmp(&sb) } else { a.cmp(&b) };
                let holds = match &predicate[predicate.len() - 2..] {
                    "eq" => order.is_eq(),
                    "ne" => order.is_ne(),
                    "lt" => order.is_lt(),
                    "le" => order.is_le(),
                    "gt" => order.is_gt(),
                    _ => order.is_ge(),
                };
                return Some(holds.into());
            }
            _ => panic!("cannot run {}", self.text),
        };
        let result = truncate(as_unsigned, bits);
        let wraps =
            self.has("nuw") && result != as_unsigned || self.has("nsw") && signed(result, bits) != as_signed;
        (!wraps).then_some(result)
    }
}

fn truncate(value: u128, bits: u32) -> u128 {
    value & u128::MAX >> (128 - bits)
}

fn signed(value: u128, bits: u32) -> i128 {
    (value << (128 - bits)) as i128 >> (128 - bits)
}

/// The address of a byte of memory. Its two halves are objects far apart, so no access strays into the other.
pub fn address_of(index: usize) -> u64 {
    (((1 + index / OBJECT) << 40) + index % OBJECT) as u64
}

/// The indices of `size` bytes at an address, if they are within one object.
fn span(address: Bits, size: usize) -> Option<std::ops::Range<usize>> {
    let (object, offset) =
        (usize::try_from(address? >> 40).ok()?.checked_sub(1)?, address? as usize % (1 << 40));
    (object < 2 && offset.checked_add(size)? <= OBJECT)
        .then(|| object * OBJECT + offset..object * OBJECT + offset + size)
}
