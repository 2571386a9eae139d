//! What a process's descriptor is open on.

use std::fs;
use std::net::{IpAddr, SocketAddr};

use super::thread::{ids_in, read_text, thread_name};

/// Such as a path, `TCP 10.0.0.7:443` or `a pipe to git`.
pub(super) fn name(pid: u32, descriptor: u64) -> String {
    let descriptor = descriptor as i32;
    let Some(link) = link(pid, descriptor) else { return format!("descriptor {descriptor}") };
    if let Some(inode) = link.strip_prefix("socket:[").and_then(|it| it.strip_suffix(']')) {
        return (internet_socket(pid, inode).or_else(|| unix_socket(pid, inode)))
            .unwrap_or_else(|| "a socket".to_owned());
    }
    if link.starts_with("pipe:") {
        let has_it = |&child: &u32| {
            let mut open = ids_in(&format!("/proc/{child}/fd"));
            open.any(|it| self::link(child, it.cast_signed()).as_ref() == Some(&link))
        };
        let child = children(pid).into_iter().find(has_it).and_then(|it| thread_name(it, it));
        return child.map_or("a pipe".to_owned(), |name| format!("a pipe to the child {name}"));
    }
    link.strip_prefix("anon_inode:").map_or(link.clone(), |it| it.trim_matches(['[', ']']).into())
}

fn link(pid: u32, descriptor: i32) -> Option<String> {
    Some(fs::read_link(format!("/proc/{pid}/fd/{descriptor}")).ok()?.to_string_lossy().into())
}

pub(super) fn children(pid: u32) -> Vec<u32> {
    let is_child = |other: &u32| {
        let stat = read_text(&format!("/proc/{other}/stat"));
        let parent = stat.and_then(|it| it.rsplit(')').next()?.split(' ').nth(2)?.parse().ok());
        parent == Some(pid)
    };
    // The lists of children are an option of the kernel.
    let lists = ids_in(&format!("/proc/{pid}/task"))
        .filter_map(|thread| read_text(&format!("/proc/{pid}/task/{thread}/children")));
    match lists.reduce(|all, list| all + " " + &list) {
        Some(all) => all.split_ascii_whitespace().filter_map(|it| it.parse().ok()).collect(),
        None => ids_in("/proc").filter(is_child).collect(),
    }
}

/// The descriptors that an epoll set watches.
pub(super) fn watched_by(pid: u32, epoll: u64) -> Vec<u64> {
    let info = read_text(&format!("/proc/{pid}/fdinfo/{}", epoll as i32)).unwrap_or_default();
    let number = |line: &str| line.strip_prefix("tfd:")?.split_whitespace().next()?.parse().ok();
    info.lines().filter_map(number).collect()
}

/// The fields of the row of a table in `/proc/net` that has `inode` in this column.
fn row(pid: u32, table: &str, column: usize, inode: &str) -> Option<Vec<String>> {
    let text = read_text(&format!("/proc/{pid}/net/{table}"))?;
    let row = text.lines().find(|row| row.split_ascii_whitespace().nth(column) == Some(inode))?;
    Some(row.split_ascii_whitespace().map(str::to_owned).collect())
}

fn internet_socket(pid: u32, inode: &str) -> Option<String> {
    ["tcp", "tcp6", "udp", "udp6"].into_iter().find_map(|table| {
        let row = row(pid, table, 9, inode)?;
        let (protocol, local, peer) =
            (table[..3].to_uppercase(), address(&row[1])?, address(&row[2])?);
        Some(match peer.port() {
            0 => format!("{protocol} port {}", local.port()),
            _ => format!("{protocol} {peer}"),
        })
    })
}

/// The kernel prints each four bytes of an address as a number in the machine's byte order.
fn address(field: &str) -> Option<SocketAddr> {
    let (host, port) = field.split_once(':')?;
    let words = host
        .as_bytes()
        .chunks(8)
        .map(|word| Some(u32::from_str_radix(str::from_utf8(word).ok()?, 16).ok()?.to_ne_bytes()));
    let bytes = words.collect::<Option<Vec<_>>>()?.concat();
    let host = <[u8; 4]>::try_from(&*bytes).map(IpAddr::from);
    let host = host.or_else(|_| <[u8; 16]>::try_from(&*bytes).map(IpAddr::from)).ok()?;
    Some(SocketAddr::new(host.to_canonical(), u16::from_str_radix(port, 16).ok()?))
}

fn unix_socket(pid: u32, inode: &str) -> Option<String> {
    let own = row(pid, "unix", 6, inode)?[7..].join(" ");
    // A client's end has no path. The server's end has, and the kernel tells which that is.
    let peer = || {
        Some(
            row(pid, "unix", 6, &super::system::unix_peer(inode.parse().ok()?)?.to_string())?[7..]
                .join(" "),
        )
    };
    let path = Some(own).filter(|it| !it.is_empty()).or_else(peer).filter(|it| !it.is_empty());
    Some(path.map_or("a Unix socket".to_owned(), |path| format!("the Unix socket {path}")))
}
