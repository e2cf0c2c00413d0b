//! The one error type.

use std::fmt::{self, Display};
use std::io;
use std::path::Path;

/// The result of anything in segtools that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What sort of failure an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An option is malformed, or does not suit the input.
    Usage,
    /// An input is missing, damaged or of an unsupported kind.
    Input,
    /// Going on would replace, delete or mix up data.
    Refused,
    /// The job does not fit in the memory limit.
    Memory,
    /// Storage failed.
    Io,
    /// Workers could not be started, or kept failing.
    Cluster,
    /// The run was cancelled. Finished work is kept.
    Interrupted,
}

/// A failure. Its message names the path, the cause and the remedy.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    missing_bytes: Option<u64>,
    #[serde(default)]
    is_denied: bool,
}

impl Error {
    /// What sort of failure this is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    #[doc(hidden)]
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string(), missing_bytes: None, is_denied: false }
    }

    #[doc(hidden)]
    pub fn short_of_memory(what: &str, bytes: u64) -> Self {
        Self { missing_bytes: Some(bytes), ..Self::new(ErrorKind::Memory, what) }
    }

    #[doc(hidden)]
    pub fn missing_bytes(&self) -> Option<u64> {
        self.missing_bytes
    }

    /// Notes whether storage refused access, as opposed to failing.
    #[doc(hidden)]
    pub fn denied_if(self, is_denied: bool) -> Self {
        Self { is_denied, ..self }
    }

    /// Whether storage refused access: HTTP's 401 or 403, or a file's permissions.
    #[doc(hidden)]
    pub fn is_denied(&self) -> bool {
        self.is_denied
    }

    #[doc(hidden)]
    pub fn interrupted() -> Self {
        Self::new(ErrorKind::Interrupted, "interrupted; run the same command again to resume")
    }

    /// Puts `subject`, usually a path, in front of the message.
    #[doc(hidden)]
    pub fn about(self, subject: impl Display) -> Self {
        match self.kind {
            ErrorKind::Interrupted => self,
            kind => Self::new(kind, format_args!("{subject}: {}", self.message)).denied_if(self.is_denied),
        }
    }
}

impl Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Makes an [`Error`] from a kind and a format string.
#[macro_export]
macro_rules! error {
    ($kind:ident, $($message:tt)+) => { $crate::Error::new($crate::ErrorKind::$kind, format!($($message)+)) };
}

/// Returns an [`Error`] from the enclosing function.
#[macro_export]
macro_rules! bail {
    ($($arguments:tt)+) => { return Err($crate::error!($($arguments)+)) };
}

/// Returns an [`Error`] unless a condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($arguments:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            $crate::bail!($($arguments)+);
        }
    };
}

/// Adds the action, the path and a remedy to an operating system's error.
pub trait IoContext<T> {
    /// Gives "cannot `action` `path`: cause; remedy".
    fn cannot(self, action: &str, path: &Path) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn cannot(self, action: &str, path: &Path) -> Result<T> {
        use io::ErrorKind::*;
        self.map_err(|cause| {
            let remedy = match cause.kind() {
                StorageFull | QuotaExceeded | FileTooLarge => "; free some space and run the command again",
                PermissionDenied | ReadOnlyFilesystem => "; check its permissions, or use another place",
                NotFound | NotADirectory => "; check the path",
                _ => "",
            };
            error!(Io, "cannot {action} {}: {cause}{remedy}", path.display())
                .denied_if(cause.kind() == PermissionDenied)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lack_of_permission_is_a_denial_and_a_subject_keeps_it() {
        let failure = |kind: io::ErrorKind| Err::<(), _>(kind.into()).cannot("read", "a".as_ref()).unwrap_err();
        assert!(failure(io::ErrorKind::PermissionDenied).about("b").is_denied());
        assert!(!failure(io::ErrorKind::TimedOut).about("b").is_denied());
    }
}
