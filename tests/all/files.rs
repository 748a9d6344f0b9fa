//! Bad input and awkward output: each gets the right result, or a message that names the cause and exit 1.

use crate::support::{COLUMNS, Run, command, loopwright};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;

fn bitcode() -> Vec<u8> {
    loopwright(&["-passes="], COLUMNS).stdout
}

#[test]
fn a_syntax_error_names_the_file_and_line_and_keeps_the_old_output() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("bad.ll"), "define void @f() {\n  rat void\n}").unwrap();
    fs::write(folder.path().join("out.bc"), "precious").unwrap();
    Run::of(command(&["bad.ll", "-o", "out.bc"], "").current_dir(&folder)).fails_with("bad.ll:2:3: expected");
    assert_eq!(fs::read(folder.path().join("out.bc")).unwrap(), b"precious");
}

#[test]
fn unusable_input_is_named_with_its_cause() {
    let undominated = "define i32 @f() {\n  %a = add i32 %b, 1\n  %b = add i32 %a, 1\n  ret i32 %a\n}";
    let with_debug_info = "\n!llvm.module.flags = !{!0}\n!0 = !{i32 2, !\"Debug Info Version\", i32 3}";
    let utf16: Vec<u8> = format!("\u{feff}{COLUMNS}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let whole = bitcode();
    for (input, cause) in [
        (undominated.as_bytes(), "<stdin>: invalid module: Instruction does not dominate all uses"),
        // LLVM's reader aborts on these two.
        ([undominated, with_debug_info].concat().as_bytes(), "Instruction does not dominate all uses"),
        (b"target datalayout = \"e-p:7\"", "<stdin>"),
        (&whole[..whole.len() / 8 * 4], "truncated or corrupt"),
        (&whole[..9], "truncated or corrupt"),
        (b"\x7fELF\x02\x01\x01\0\0\0\0\0", "neither bitcode nor UTF-8 text"),
        (&utf16, "UTF-16"),
    ] {
        loopwright(&[], input).fails_with(cause);
    }
    loopwright(&["absent.ll"], "").fails_with("cannot read absent.ll: No such file");
    loopwright(&["/"], "").fails_with("cannot read /: Is a directory");
}

#[test]
#[cfg(feature = "llvm14-0")]
fn input_from_a_newer_llvm_is_named_as_such() {
    loopwright(&[], "declare void @f(ptr)").fails_with("from a newer LLVM; this build reads LLVM 14");
}

#[test]
fn damaged_bitcode_never_kills_the_process() {
    let (whole, mut random) = (bitcode(), fastrand::Rng::with_seed(1));
    let mut refused = 0;
    for _ in 0..100 {
        let (mut damaged, bit) = (whole.clone(), random.usize(..whole.len() * 8));
        damaged[bit / 8] ^= 1 << (bit % 8);
        let run = loopwright(&["-passes="], damaged);
        if run.status != Some(0) {
            run.fails_with("<stdin>");
            refused += 1;
        }
    }
    assert!(refused > 20, "only {refused} were refused");
}

#[test]
fn text_reads_the_same_however_it_was_saved() {
    let expected = loopwright(&["-S"], COLUMNS).text();
    let latin1 = [b"; caf\xe9\n", COLUMNS.as_bytes()].concat();
    for saved in
        [COLUMNS.replace('\n', "\r\n").into_bytes(), format!("\u{feff}{COLUMNS}").into_bytes(), latin1]
    {
        assert_eq!(loopwright(&["-S"], saved).text(), expected);
    }
}

#[test]
fn names_and_paths_need_not_be_utf8() {
    let folder = tempfile::tempdir().unwrap();
    let [input, output] =
        [b"in\xff.ll", b"to\xfe.ll"].map(|name| folder.path().join(OsStr::from_bytes(name)));
    fs::write(&input, COLUMNS.replace("@double_columns", "@\"caf\\E9\"")).unwrap();
    Run::of(&mut command(
        &[input.as_path(), "-S".as_ref(), "--explain".as_ref(), "-o".as_ref(), output.as_path()],
        "",
    ))
    .text();
    assert!(fs::read_to_string(output).unwrap().contains("@\"caf\\E9\""));
}

#[test]
fn a_file_can_be_optimised_in_place_through_a_link() {
    let folder = tempfile::tempdir().unwrap();
    let (file, link) = (folder.path().join("k.ll"), folder.path().join("link.ll"));
    fs::write(&file, COLUMNS).unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
    std::os::unix::fs::symlink(&file, &link).unwrap();
    Run::of(command(&["link.ll", "-S", "-o", "link.ll"], "").current_dir(&folder)).text();
    assert!(link.is_symlink());
    assert!(!fs::read_to_string(&file).unwrap().contains("%i.slot = alloca"));
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 2, "a draft was left behind");
}

#[test]
fn an_unwritable_output_is_an_error() {
    loopwright(&["-o", "/absent/out.bc"], COLUMNS).fails_with("cannot write /absent/out.bc: No such file");
    loopwright(&["-o", "/"], COLUMNS).fails_with("cannot write /: Is a directory");
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_an_error() {
    loopwright(&["-o", "/dev/full"], COLUMNS).fails_with("cannot write /dev/full: No space left");
    let full = fs::File::create("/dev/full").unwrap();
    Run::of(command(&["-S"], COLUMNS).stdout(full)).fails_with("cannot write standard output: No space left");
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let run = Run::of(command(&["-S"], COLUMNS).stdout(writer));
    assert_eq!((run.status, run.stderr.as_str()), (Some(0), ""));
}
