//! Fetches and unpacks Debian's packages of Android 10, without installing any.
//!
//! Only Debian 11 has both a libart and the sources of a core library to go with it.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::command;

/// The sources must be those that the library was built from, since its headers are compiled.
const LIBART: &str = "android-libart=10.0.0+r36-3";
const SOURCES: [(&str, &str, &str); 2] = [
    ("art", "android-platform-art", "10.0.0+r36-3"),
    ("libcore", "android-platform-libcore", "10.0.0+r36-1"),
];

/// Each release, and the other binary packages that are taken from it.
const BINARIES: [(&str, &str); 2] = [
    (
        "bullseye",
        "android-libbacktrace android-libbase android-libbase-dev android-libcutils android-liblog \
         android-liblog-dev android-libnativebridge android-libnativehelper \
         android-libnativehelper-dev android-libnativeloader android-libunwind android-libutils \
         android-libziparchive android-libziparchive-dev android-platform-system-core-headers \
         dalvik-exchange p7zip-full",
    ),
    ("bookworm", "android-libboringssl android-libboringssl-dev libcap-dev"),
];

/// Fills the folders `debian`, `art` and `libcore` of the empty folder `home`.
pub fn unpack_into(home: &Path) -> Result<()> {
    let downloads = home.join("downloads");
    download(&downloads).context(
        "the packages of Android 10 cannot be had, so no test has run on ART. They are in Debian 11 \
         (bullseye), which this machine's Debian mirror may no longer serve",
    )?;
    for file in downloads.read_dir()? {
        let path = file?.path();
        if path.extension().is_some_and(|extension| extension == "deb") {
            command::run(Command::new("dpkg-deb").arg("-x").arg(path).arg(home.join("debian")))?;
        }
    }
    for (folder, package, version) in SOURCES {
        // apt has checked the files against the archive's signature.
        let mut unpack = Command::new("dpkg-source");
        unpack.args(["-q", "--no-check", "--no-copy", "--extract"]);
        command::run(
            unpack.arg(downloads.join(format!("{package}_{version}.dsc"))).arg(home.join(folder)),
        )?;
    }
    Ok(fs::remove_dir_all(downloads)?)
}

/// apt gets its own lists in `folder`, so that the machine's are left alone.
fn download(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder.join("lists/partial"))?;
    let mirror = mirror().context("apt has no source of Debian's main archive")?;
    let releases = BINARIES.map(|(release, _)| release).join(" ");
    let source = format!(
        "Types: deb deb-src\nURIs: {mirror}\nSuites: {releases}\nComponents: main\n\
         Targets: Packages Sources\nSigned-By: /usr/share/keyrings/debian-archive-keyring.gpg\n"
    );
    fs::create_dir(folder.join("sources"))?;
    fs::write(folder.join("sources/debian.sources"), source)?;

    let apt_get = || {
        let mut apt = Command::new("apt-get");
        apt.current_dir(folder).args(["-qq", "-oDir::Etc::SourceList=/dev/null"]);
        for (option, name) in
            [("Etc::SourceParts", "sources"), ("State::Lists", "lists"), ("Cache", ".")]
        {
            apt.arg(format!("-oDir::{option}={}", folder.join(name).display()));
        }
        apt
    };
    command::run(apt_get().args(["update", "--error-on=any"]))?;
    let binaries = BINARIES.iter().flat_map(|(release, packages)| {
        packages.split_whitespace().map(move |package| format!("{package}/{release}"))
    });
    command::run(apt_get().args(["download", LIBART]).args(binaries))?;
    let sources = SOURCES.map(|(_, package, version)| format!("{package}={version}"));
    command::run(apt_get().args(["source", "--download-only"]).args(sources))
}

/// The mirror that this machine uses.
fn mirror() -> Option<String> {
    let mut apt = Command::new("apt-get");
    apt.args(["indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian"]);
    Some(command::output(&mut apt)?.lines().next()?.to_owned())
}
