//! Who may read a file, and handing that on to the file that takes its place.

use std::{
    fs::{self, File, Metadata, Permissions},
    io::{self, ErrorKind},
    os::unix::fs::{MetadataExt, PermissionsExt, fchown},
    path::Path,
};

/// The mode of a file that only its owner may read and write.
pub(crate) const PRIVATE: u32 = 0o600;
/// The mode with which a new file is created, before the umask or a default ACL applies.
pub(crate) const ORDINARY: u32 = 0o666;

/// A file's owner, group, mode and access control list.
pub(crate) struct Access {
    owner: u32,
    group: u32,
    mode: u32,
    acl: Option<Vec<u8>>,
}

impl Access {
    /// The access to the file at `path`, if there is one.
    pub(crate) fn at(path: &Path) -> io::Result<Option<Self>> {
        match fs::metadata(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            metadata => Ok(Some(Self::new(&metadata?, acl::at(path)?))),
        }
    }

    /// The access to an open file.
    pub(crate) fn of(file: &File) -> io::Result<Self> {
        Ok(Self::new(&file.metadata()?, acl::of(file)?))
    }

    fn new(metadata: &Metadata, acl: Option<Vec<u8>>) -> Self {
        Self { owner: metadata.uid(), group: metadata.gid(), mode: metadata.mode() & 0o777, acl }
    }

    /// Gives `file` this access. Where this process may not do that, the file becomes less readable.
    pub(crate) fn apply(&self, file: &File) -> io::Result<()> {
        file.set_permissions(Permissions::from_mode(PRIVATE))?;
        // The folder's default ACL may name users who could not read the earlier file.
        acl::remove(file)?;
        let has_group =
            file.metadata()?.gid() == self.group || fchown(file, None, Some(self.group)).is_ok();
        let mode = match &self.acl {
            None if has_group => self.mode,
            None => for_another_group(self.mode),
            Some(acl) if has_group && acl::set(file, acl).is_ok() => self.mode,
            // An ACL may deny a user what the mode grants to the group or to others.
            Some(_) => self.mode & 0o700,
        };
        file.set_permissions(Permissions::from_mode(mode))?;
        // Only root may give a file away. Otherwise it belongs to the user who has written its data.
        let _ = fchown(file, Some(self.owner), None);
        Ok(())
    }
}

/// When a file's group changes, users move between "group" and "others" in both directions. So each
/// of the two keeps only the rights that both had.
fn for_another_group(mode: u32) -> u32 {
    let shared = (mode >> 3) & mode & 0o7;
    (mode & 0o700) | (shared << 3) | shared
}

/// POSIX access control lists, which Linux keeps in an extended attribute.
#[cfg(target_os = "linux")]
mod acl {
    use std::{fs::File, io, path::Path};

    use rustix::{fs, io::Errno};

    const NAME: &str = "system.posix_acl_access";
    /// The kernel's limit for the value of an attribute.
    const MOST_BYTES: usize = 64 << 10;

    pub(super) fn at(path: &Path) -> io::Result<Option<Vec<u8>>> {
        read(|buffer| fs::getxattr(path, NAME, buffer))
    }

    pub(super) fn of(file: &File) -> io::Result<Option<Vec<u8>>> {
        read(|buffer| fs::fgetxattr(file, NAME, buffer))
    }

    fn read(get: impl FnOnce(&mut [u8]) -> Result<usize, Errno>) -> io::Result<Option<Vec<u8>>> {
        let mut buffer = vec![0; MOST_BYTES];
        match get(&mut buffer) {
            Err(Errno::NODATA | Errno::NOTSUP) => Ok(None),
            length => Ok(Some(buffer[..length?].to_vec())),
        }
    }

    pub(super) fn set(file: &File, acl: &[u8]) -> io::Result<()> {
        Ok(fs::fsetxattr(file, NAME, acl, fs::XattrFlags::empty())?)
    }

    pub(super) fn remove(file: &File) -> io::Result<()> {
        match fs::fremovexattr(file, NAME) {
            Err(Errno::NODATA | Errno::NOTSUP) => Ok(()),
            removed => Ok(removed?),
        }
    }
}

/// Other systems have other kinds of access control lists, which are not handed on.
#[cfg(not(target_os = "linux"))]
mod acl {
    use std::{fs::File, io, path::Path};

    pub(super) fn at(_: &Path) -> io::Result<Option<Vec<u8>>> {
        Ok(None)
    }

    pub(super) fn of(_: &File) -> io::Result<Option<Vec<u8>>> {
        Ok(None)
    }

    pub(super) fn set(_: &File, _: &[u8]) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(super) fn remove(_: &File) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::for_another_group;

    #[test]
    fn a_change_of_group_gives_nobody_a_new_right() {
        let modes = [0o640, 0o644, 0o664, 0o604, 0o775];
        assert_eq!(modes.map(for_another_group), [0o600, 0o644, 0o644, 0o600, 0o755]);
    }
}
