//! Which folders lie on a file server.
#![allow(unsafe_code)]

use std::path::Path;

/// Whether a path, which need not exist yet, lies on a file system whose calls cross a network.
#[cfg(unix)]
pub fn is_network_folder(path: &Path) -> bool {
    path.ancestors().find_map(|folder| rustix::fs::statfs(folder).ok()).is_some_and(is_remote)
}

#[cfg(target_os = "linux")]
fn is_remote(system: rustix::fs::StatFs) -> bool {
    const NETWORK_MAGIC_NUMBERS: [u32; 8] = [
        0x6969,      // NFS
        0x0bd0_0bd0, // Lustre
        0x4750_4653, // GPFS
        0x1983_0326, // BeeGFS
        0x00c3_6400, // Ceph
        0xfe53_4d42, // SMB
        0xff53_4d42, // CIFS
        0x6573_5546, // FUSE
    ];
    NETWORK_MAGIC_NUMBERS.contains(&(system.f_type as u32))
}

#[cfg(all(unix, not(target_os = "linux")))]
fn is_remote(system: rustix::fs::StatFs) -> bool {
    system.f_flags as u64 & libc::MNT_LOCAL as u64 == 0
}

/// Whether an absolute path lies on a share, or on a drive letter that stands for one.
#[cfg(windows)]
pub fn is_network_folder(path: &Path) -> bool {
    use std::path::{Component, Prefix};
    use windows_sys::Win32::Storage::FileSystem::GetDriveTypeA;
    use windows_sys::Win32::System::WindowsProgramming::DRIVE_REMOTE;
    let Some(Component::Prefix(prefix)) = path.components().next() else { return false };
    match prefix.kind() {
        Prefix::UNC(..) | Prefix::VerbatimUNC(..) => true,
        Prefix::Disk(letter) | Prefix::VerbatimDisk(letter) => {
            let root = [letter, b':', b'\\', 0];
            // SAFETY: the text ends with a zero, and outlives the call, which only reads it.
            unsafe { GetDriveTypeA(root.as_ptr()) == DRIVE_REMOTE }
        }
        _ => false,
    }
}

#[cfg(all(test, windows))]
mod tests {
    use super::*;

    #[test]
    fn shares_are_on_the_network_and_the_systems_own_drive_is_not() {
        assert!(is_network_folder(r"\\server\share\a".as_ref()));
        assert!(is_network_folder(r"\\?\UNC\server\share\a".as_ref()));
        assert!(!is_network_folder(std::env::var_os("SystemRoot").unwrap().as_ref()));
    }
}
