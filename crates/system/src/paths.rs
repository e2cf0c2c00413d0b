//! Between the system's paths and keys, which have `/` between their parts on every system.

use segtools_base::{IoContext, Result, ensure};
use std::path::{Component, MAIN_SEPARATOR_STR, Path, PathBuf};

/// The absolute form of a path, with the links in its existing part resolved.
///
/// # Errors
/// If the path is empty, or the current folder is gone.
pub fn absolute(path: &Path) -> Result<PathBuf> {
    ensure!(!path.as_os_str().is_empty(), Usage, "a path is empty");
    let mut resolved = PathBuf::new();
    for part in std::path::absolute(path).cannot("find", path)?.components() {
        if part == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(part);
        }
        // A file's format is known by its name, which a store of contents such as git-annex's does not keep.
        if matches!(part, Component::Normal(_))
            && resolved.is_symlink()
            && let Ok(target) = dunce::canonicalize(&resolved)
            && (!target.is_file() || target.extension() == resolved.extension())
        {
            resolved = target;
        }
    }
    Ok(resolved)
}

/// The top of an absolute path: `/`, a drive or a share.
pub fn root_of(path: &Path) -> &Path {
    path.ancestors().last().unwrap_or(path)
}

/// The key of a path at or below `root`. `None` if it lies elsewhere, or is not text.
pub fn key_of(root: &Path, path: &Path) -> Option<String> {
    let parts: Option<Vec<&str>> = path.strip_prefix(root).ok()?.iter().map(|part| part.to_str()).collect();
    Some(parts?.join("/"))
}

/// The path of a key below `root`. Unlike `join`, this takes no part of the key, such as `C:`, for a new root.
pub fn of_key(root: &Path, key: &str) -> PathBuf {
    let mut path = root.as_os_str().to_owned();
    path.reserve(key.len() + 1);
    for part in key.split('/').filter(|part| !part.is_empty()) {
        if !path.as_encoded_bytes().ends_with(MAIN_SEPARATOR_STR.as_bytes()) {
            path.push(MAIN_SEPARATOR_STR);
        }
        path.push(part);
    }
    path.into()
}

/// Whether a relative path from metadata stays in its folder, on any system.
pub fn stays_inside(path: &str) -> bool {
    !path.split(['/', '\\']).any(|part| part == "..")
}

/// A URL, cut at its `://`.
pub struct Url<'a> {
    /// Such as `s3`.
    pub scheme: &'a str,
    /// The host and the path.
    pub rest: &'a str,
}

impl<'a> Url<'a> {
    /// `None` for a local path. In `C://data`, the one letter is a drive.
    pub fn parse(location: &'a Path) -> Option<Self> {
        let (scheme, rest) = location.to_str()?.split_once("://")?;
        let is_drive = cfg!(windows) && scheme.len() == 1;
        (!is_drive && scheme.chars().all(char::is_alphanumeric)).then_some(Self { scheme, rest })
    }

    /// The path in a `file://` URL.
    pub fn file_path(&self) -> PathBuf {
        if !cfg!(windows) {
            return self.rest.into();
        }
        // These are `file:///C:/data`, `file://C:/data` and `file://server/share/data`.
        let without_slash = self.rest.strip_prefix('/').unwrap_or(self.rest);
        if Path::new(without_slash).is_absolute() {
            without_slash.into()
        } else if self.rest.starts_with('/') {
            self.rest.into()
        } else {
            format!("//{}", self.rest).into()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_its_root_and_its_key() {
        let roots: &[&str] = match cfg!(windows) {
            true => &[r"C:\", r"\\server\share\", r"\\?\C:\", r"\\?\UNC\server\share\"],
            false => &["/"],
        };
        for root in roots {
            let text = format!("{root}a b{MAIN_SEPARATOR_STR}é.zarr");
            let path = Path::new(&text);
            assert_eq!(root_of(path), Path::new(root));
            assert_eq!(key_of(root_of(path), path).unwrap(), "a b/é.zarr");
            assert_eq!(of_key(root_of(path), "a b/é.zarr").to_str().unwrap(), text);
            assert_eq!(of_key(path, "").to_str().unwrap(), text);
            assert!(of_key(path, "D:/other").starts_with(path));
            assert!(Url::parse(path).is_none());
        }
    }

    #[test]
    fn no_separator_leads_out_of_a_folder() {
        assert!(stays_inside("a/..b/c.."));
        assert!(!["..", "a/../..", r"..\a", r"a\..\.."].into_iter().any(stays_inside));
    }

    #[cfg(windows)]
    #[test]
    fn drives_and_shares_are_read_as_people_write_them() {
        assert!(Url::parse("C://data".as_ref()).is_none());
        for (url, path) in [("file:///C:/a", r"C:\a"), ("file://C:/a", r"C:\a"), ("file://host/a/b", r"\\host\a\b")] {
            let found = Url::parse(url.as_ref()).unwrap().file_path();
            assert_eq!(std::path::absolute(found).unwrap().to_str().unwrap(), path);
        }
    }
}
