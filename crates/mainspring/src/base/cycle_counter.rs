//! The processor's own counter, which tells at a third of the clock's price that next to no time
//! has passed. Its rate is known only roughly, so nothing is ever timed with it.

#![allow(unsafe_code)]

/// A reading that changes about once a microsecond, or none where there is no counter.
#[inline(always)]
pub(crate) fn rough_microsecond() -> Option<u64> {
    cfg_if::cfg_if! {
        if #[cfg(target_arch = "x86_64")] {
            // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
            let cycles = unsafe { std::arch::x86_64::_rdtsc() };
            Some(cycles >> 12)
        } else if #[cfg(all(target_arch = "aarch64", target_os = "linux"))] {
            // Not on Android: some phones trap this register, or give values that jump.
            let (ticks, hertz): (u64, u64);
            // SAFETY: Linux lets every program read these two registers, which touches no memory.
            unsafe {
                std::arch::asm!(
                    "mrs {}, cntvct_el0", "mrs {}, cntfrq_el0", out(reg) ticks, out(reg) hertz,
                    options(nomem, nostack, preserves_flags),
                );
            }
            Some(ticks >> (hertz >> 20 | 1).ilog2())
        } else {
            None
        }
    }
}
