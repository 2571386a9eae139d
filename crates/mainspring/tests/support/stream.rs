//! A connected pair of sockets, on any system.

use std::io;
#[cfg(windows)]
pub use std::net::TcpStream as Stream;
#[cfg(unix)]
pub use std::os::unix::net::UnixStream as Stream;

#[cfg(unix)]
pub fn stream_pair() -> io::Result<(Stream, Stream)> {
    Stream::pair()
}

#[cfg(windows)]
pub fn stream_pair() -> io::Result<(Stream, Stream)> {
    let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
    let near = Stream::connect(listener.local_addr()?)?;
    let (far, _) = listener.accept()?;
    // Tests expect each write to arrive at once.
    near.set_nodelay(true)?;
    far.set_nodelay(true)?;
    Ok((near, far))
}
