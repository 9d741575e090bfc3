//! The plans for problems of well-known kinds.
