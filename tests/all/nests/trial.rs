//! The calls that a program is put through: arguments, and memory laid out against guard pages.
//!
//! Memory is a row of windows at a fixed address, with inaccessible gaps between them. An array, or a group
//! of overlapping arrays, lies flush with one end of its window, so the first stray byte there faults.

use super::footprint::{Arguments, Footprint, footprint};
use super::probes::Field;
use super::program::*;
use fastrand::Rng;
use itertools::izip;
use std::fmt;
use std::ops::Range;
use std::sync::LazyLock;

/// Low enough for 32-bit targets, and clear of what Linux, qemu and valgrind map.
pub const ARENA: usize = 0x7000_0000;
/// The size of a window, and of a gap.
pub const WINDOW: usize = 1 << 20;
/// One for each array, then one for the table, the descriptor and the cell.
pub const WINDOWS: usize = ARRAYS + 1;
pub const WORDS: usize = ARRAYS + 3 + PARAMETERS;
/// Where instrumented code leaves its marks: at the end of the last window.
pub const PROBES: usize = window(ARRAYS).end - 16;
/// The bytes on the open side of an array that are also compared.
const MARGIN: i64 = 256;

pub const fn window(number: usize) -> Range<usize> {
    ARENA + (2 * number + 1) * WINDOW..ARENA + (2 * number + 2) * WINDOW
}

/// Memory that is set before a call and compared after it.
pub struct Region {
    pub address: usize,
    pub element: Type,
    pub bytes: Vec<u8>,
}

pub struct Trial {
    pub words: [i64; WORDS],
    /// The last is that of the probes.
    pub regions: Vec<Region>,
    pub overlapping: bool,
}

/// What a call leaves behind.
pub struct Effects {
    pub result: i64,
    pub errno: i32,
    /// The contents of the trial's regions.
    pub memory: Vec<Vec<u8>>,
}

/// A module's machine code, ready to be called.
pub trait Executable {
    fn call(&mut self, function: &str, trial: &Trial) -> Effects;
}

impl Trial {
    /// The first way in which two calls differ.
    pub fn difference(&self, expected: &Effects, actual: &Effects) -> Option<String> {
        let [wanted, found] = [expected, actual].map(|own| (own.result, own.errno, Field::Events.of(own)));
        if wanted != found {
            return Some(format!("the return value, errno and order of calls are {found:?}, not {wanted:?}"));
        }
        let (_probes, regions) = self.regions.split_last().unwrap();
        let mut changed = izip!(regions, &expected.memory, &actual.memory).filter(|(_, a, b)| a != b);
        changed.find_map(|(region, expected, actual)| {
            let (element, size) = (region.element, region.element.bytes() as usize);
            // LLVM does not promise the sign or payload of a NaN, and no program can observe them.
            let is_nan = |bytes: &[u8]| match element {
                Type::F32 => f32::from_le_bytes(bytes.try_into().unwrap()).is_nan(),
                Type::F64 => f64::from_le_bytes(bytes.try_into().unwrap()).is_nan(),
                _ => false,
            };
            let (address, expected, actual) =
                izip!((region.address..).step_by(size), expected.chunks(size), actual.chunks(size))
                    .find(|(_, a, b)| a != b && !(is_nan(a) && is_nan(b)))?;
            Some(format!("the {element} at {address:#x} holds {actual:02x?}, not {expected:02x?}"))
        })
    }
}

impl Region {
    /// Filled from the `skip`th word of the test data on.
    pub fn of_data(address: usize, element: Type, exact: bool, skip: usize, length: usize) -> Region {
        let bytes = DATA[usize::from(exact)][element as usize][8 * skip..][..length].to_vec();
        Region { address, element, bytes }
    }

    pub fn of_probes() -> Region {
        Region { address: PROBES, element: Type::I32, bytes: vec![0; 16] }
    }
}

impl fmt::Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (pointers, parameters) = self.words.split_at(ARRAYS + 3);
        let layout = if self.overlapping { "overlapping" } else { "disjoint" };
        write!(f, "{layout} arrays; pointers {pointers:x?} (hex), %p0.. {parameters:?}")
    }
}

/// Calls from empty to large. With `past_thresholds`, the last is large enough for a cost model to want it.
pub fn trials(program: &Program, past_thresholds: bool) -> Vec<Trial> {
    let mut rng = Rng::with_seed(!program.seed);
    let largest = if past_thresholds { (30..90, 350_000) } else { (17..41, 70_000) };
    let classes = [(-1..3, 1000), (0..5, 1000), (2..9, 5000), (6..19, 20_000), largest];
    let mut trials = vec![];
    for (sizes, fuel) in classes {
        // Arguments that prove unusable are drawn again, with more and more sizes kept small.
        let usable = (0..6).find_map(|attempt| {
            let arguments = arguments(program, &mut rng, sizes.clone(), attempt / 2);
            let footprint = footprint(program, arguments, fuel)?;
            let disjoint = lay_out(program, &mut rng, arguments, &footprint, false)?;
            Some((arguments, footprint, disjoint))
        });
        let Some((arguments, footprint, disjoint)) = usable else { continue };
        trials.push(disjoint);
        if sizes.start > 0 && !footprint.needs_disjoint_arrays {
            trials.extend(
                lay_out(program, &mut rng, arguments, &footprint, true).filter(|trial| trial.overlapping),
            );
        }
    }
    trials
}

fn arguments(program: &Program, rng: &mut Rng, range: Range<i64>, small_sizes: usize) -> Arguments {
    let mut sizes = [(); SIZES].map(|()| rng.i64(range.clone()));
    if rng.u32(..3) == 0 {
        sizes = [sizes[0]; SIZES];
    }
    // Long enough to cross a tile or panel of real size.
    if range.end > 50 && rng.u32(..3) == 0 {
        sizes[rng.usize(..SIZES)] = rng.i64(130..240);
    }
    for _ in 0..small_sizes {
        sizes[rng.usize(..SIZES)] = rng.i64(3..7);
    }
    let (any, largest) = (sizes[rng.usize(..SIZES)], sizes.into_iter().fold(1, i64::max));
    // A few calls break what an optimiser would like to assume.
    let hostile = rng.u32(..5) == 0;
    let mut usually = |usual: i64, unusual: &[i64]| match hostile && rng.u32(..3) == 0 {
        true => unusual[rng.usize(..unusual.len())],
        false => usual,
    };
    let mut parameters = [0; PARAMETERS];
    parameters[..SIZES].copy_from_slice(&sizes);
    for array in 0..ARRAYS {
        let roomy = largest + [0, 3, 1, 0, 8][array];
        parameters[Parameter::Row(array).slot()] = usually(roomy, &[any - 1, any - 2, any / 2, 1, 0, -roomy]);
    }
    parameters[Parameter::Height.slot()] = usually(largest, &[any - 1, 1, 0]);
    parameters[Parameter::Unit.slot()] = usually(1, &[2, 3, 0, -1]);
    let limits = [1000, 1000, largest, largest, any, any - 1, any / 2];
    parameters[Parameter::Limit.slot()] = limits[rng.usize(..limits.len())];
    let edge = rng.choice([0, 1 << (8 * program.origin.bytes() - 1)]).unwrap();
    let below = rng.choice([any - 1, any, any + 1, any + 2, any / 2, largest + 4, 0, -1]).unwrap();
    parameters[Parameter::Origin.slot()] = program.style.index.wrap(edge - i128::from(below), true) as i64;
    Arguments { parameters, publishes_size: program.style.descriptor && rng.u32(..3) == 0 }
}

/// Arrays that share a window, each with its base relative to the first one's.
type Group = Vec<(usize, i64)>;

fn group_arrays(program: &Program, rng: &mut Rng, footprint: &Footprint, overlap: bool) -> Vec<Group> {
    let mut groups: Vec<Group> = vec![];
    let mut touched: Vec<_> = (0..ARRAYS).filter_map(|id| Some((id, footprint.bytes[id].clone()?))).collect();
    touched.retain(|&(id, _)| program.arrays[id].home == Home::Argument);
    rng.shuffle(&mut touched);
    for (id, own) in touched {
        let array = &program.arrays[id];
        let host = groups.iter_mut().find(|group| {
            let host = &program.arrays[group[0].0];
            let alike =
                host.element == array.element || !(host.element.is_float() || array.element.is_float());
            overlap && alike && !host.noalias && !array.noalias && (group.len() == 1 || rng.bool())
        });
        let Some(group) = host else {
            groups.push(vec![(id, 0)]);
            continue;
        };
        let (other, size) = (footprint.bytes[group[0].0].clone().unwrap(), array.element.bytes());
        let (first_contact, last_contact) = (other.start - own.end, other.end - own.start);
        let shifts = [
            0,
            size * rng.i64(-3..=3),
            rng.i64(first_contact..=last_contact),
            // Sharing one element at either end, which is what a check that is off by one misses.
            first_contact + size,
            last_contact - size,
        ];
        group.push((id, rng.choice(shifts).unwrap().div_euclid(size) * size));
    }
    groups
}

/// `None` if the arrays do not fit their windows.
fn lay_out(
    program: &Program,
    rng: &mut Rng,
    arguments: Arguments,
    footprint: &Footprint,
    overlap: bool,
) -> Option<Trial> {
    // An array that is never touched points into a gap.
    let mut bases = [(window(0).end + WINDOW / 2) as i64; ARRAYS];
    let groups = group_arrays(program, rng, footprint, overlap);
    let mut regions = vec![];
    for (number, group) in groups.iter().enumerate() {
        let element = group.iter().map(|&(id, _)| program.arrays[id].element).max_by_key(|ty| ty.bytes())?;
        let ends = group.iter().flat_map(|&(id, base)| {
            footprint.bytes[id].iter().flat_map(move |bytes| [base + bytes.start, base + bytes.end])
        });
        let align_down = |offset: i64| offset & -element.bytes();
        let (low, high) = (align_down(ends.clone().min()?), -align_down(-ends.max()?));
        let length = high - low + MARGIN;
        if length.max(low.abs()) > WINDOW as i64 / 2 {
            return None;
        }
        let (start, end) = (window(number).start as i64, window(number).end as i64);
        let (address, origin) = if rng.bool() { (start, start - low) } else { (end - length, end - high) };
        group.iter().for_each(|&(id, base)| bases[id] = origin + base);
        let (exact, skip) = (program.style.exact, rng.usize(..1024));
        regions.push(Region::of_data(address as usize, element, exact, skip, length as usize));
    }

    let mut parameters = arguments.parameters;
    for (id, array) in program.arrays.iter().enumerate().filter(|(_, array)| array.has_row_in_bytes()) {
        parameters[Parameter::Row(id).slot()] *= array.element.bytes();
    }
    // The last window holds the cell, the descriptor and the table, in that order.
    let fields = [&[0], &bases[..], &parameters].concat();
    let mut bytes: Vec<_> = fields.into_iter().flat_map(i64::to_le_bytes).collect();
    let address = window(ARRAYS).start;
    let (descriptor, table) = (address + 8, address + bytes.len());
    let cell = if arguments.publishes_size { descriptor + 8 * ARRAYS } else { address };
    let entry_bytes = program.style.index.bytes() as usize;
    bytes
        .extend((0..TABLE_LENGTH).flat_map(|at| table_entry(at).to_le_bytes().into_iter().take(entry_bytes)));
    regions.push(Region { address, element: Type::I64, bytes });
    regions.push(Region::of_probes());

    let words = [&bases[..], &[table, descriptor, cell].map(|address| address as i64), &parameters].concat();
    Some(Trial {
        words: words.try_into().ok()?,
        regions,
        overlapping: groups.iter().any(|group| group.len() > 1),
    })
}

/// For each type, values to fill arrays with. Floats lie within ±1, so that few results overflow; some
/// integers are zero, so that guarded divisions need their guards.
/// The second set is for `Style::exact`: eighths, and small integers.
static DATA: LazyLock<[[Vec<u8>; 6]; 2]> = LazyLock::new(|| {
    let mut rng = Rng::with_seed(0);
    [false, true].map(|exact| {
        Type::ALL.map(|ty| {
            let mut bytes = Vec::with_capacity(WINDOW);
            while bytes.len() < WINDOW / 2 + 8 * 1024 {
                let mut real = || if exact { f64::from(rng.i8(-8..=8)) / 8.0 } else { 2.0 * rng.f64() - 1.0 };
                let bits = match ty {
                    Type::F32 => (real() as f32).to_bits().into(),
                    Type::F64 => real().to_bits(),
                    _ if exact => rng.i64(-8..=8) as u64,
                    _ if rng.u8(..8) == 0 => 0,
                    _ => rng.u64(..),
                };
                bytes.extend(&bits.to_le_bytes()[..ty.bytes() as usize]);
            }
            bytes
        })
    })
});
