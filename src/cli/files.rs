//! Reads the module, and writes files whole or not at all.

use anyhow::{Context as _, Result, anyhow, bail};
use inkwell::context::Context;
use inkwell::memory_buffer::MemoryBuffer;
use inkwell::module::Module;
use std::fs;
use std::io::{self, Read, Write};
use std::path::Path;

/// What messages call the input.
pub fn input_name(path: &Path) -> String {
    if is_standard_stream(path) { "<stdin>".to_owned() } else { path.display().to_string() }
}

pub fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

pub fn read_module<'c>(context: &'c Context, path: &Path) -> Result<Module<'c>> {
    let name = input_name(path);
    let bytes = read(path).with_context(|| format!("cannot read {name}"))?;
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") {
        bail!("{name}: the text is UTF-16; save it as UTF-8");
    }
    super::on_crash(&format!("{name}: corrupt or invalid input stopped LLVM"));
    let parsed = context.create_module_from_ir(MemoryBuffer::create_from_memory_range_copy(bytes, &name));
    parsed.map_err(|message| anyhow!(reading_error(&message.to_string_lossy(), bytes)))
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    if !is_standard_stream(path) {
        return fs::read(path);
    }
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// LLVM's message, which names the file and the line, with the likely cause where LLVM does not give it.
fn reading_error(message: &str, bytes: &[u8]) -> String {
    let message = message.trim_end().replacen(" error:", "", 1);
    let version = env!("LOOPWRIGHT_LLVM_VERSION");
    let quotes_opaque_pointer = message.split([' ', '(', ')', ',', '\n']).any(|word| word == "ptr");
    let cause = if message.contains("Producer: ") || quotes_opaque_pointer && !cfg!(llvm_15_up) {
        format!("the input may be damaged or from a newer LLVM; this build reads LLVM {version} and older")
    } else if bytes.starts_with(b"BC\xc0\xde") {
        "the bitcode is truncated or corrupt".to_owned()
    } else if bytes.contains(&0) {
        // LLVM would quote a line of it.
        let place = message.lines().next().unwrap_or_default();
        return format!("{place}\nthe input is neither bitcode nor UTF-8 text; compile with -emit-llvm");
    } else {
        return message;
    };
    format!("{message}\n{cause}")
}

/// A closed pipe is no error: its reader has all that it wants.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let (name, written) = if is_standard_stream(path) {
        ("standard output".to_owned(), io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()))
    } else {
        (path.display().to_string(), replace(path, bytes))
    };
    match written {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.with_context(|| format!("cannot write {name}")),
    }
}

/// Writes beside the file and renames, so that a failure leaves what was there.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|file| !file.is_file()) {
        return fs::write(path, bytes);
    }
    if existing.is_some() {
        // A rename would get past the file's own write protection.
        fs::OpenOptions::new().write(true).open(path)?;
    }
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let create = |draft: &Path| fs::File::create_new(draft);
    let mut draft = tempfile::Builder::new().make_in(path.parent().unwrap_or(&path), create)?;
    if let Some(file) = existing {
        draft.as_file().set_permissions(file.permissions())?;
    }
    draft.as_file_mut().write_all(bytes)?;
    draft.persist(&path).map(drop).map_err(|failure| failure.error)
}
