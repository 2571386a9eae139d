//! Descriptors to watch.

use std::io::{Read, Write};

use super::{Stream, stream_pair};

/// A socket that has `input` to read, and its peer. A needless read fails instead of blocking.
pub fn socket_pair(input: &str) -> (Stream, Stream) {
    let (socket, peer) = stream_pair().expect("descriptors are left");
    socket.set_nonblocking(true).expect("the socket is open");
    write_bytes(&peer, input);
    (socket, peer)
}

pub fn write_bytes(mut socket: &Stream, text: &str) {
    socket.write_all(text.as_bytes()).expect("the socket has room");
}

pub fn read_byte(mut socket: &Stream) -> char {
    let mut byte = [0];
    socket.read_exact(&mut byte).expect("a socket that was reported readable has input");
    char::from(byte[0])
}
