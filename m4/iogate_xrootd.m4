# Sets XROOTD_CFLAGS and XROOTD_LIBS, and defines HAVE_XROOTD if the client library is usable.
AC_DEFUN([IOGATE_XROOTD], [
  AC_SUBST([XROOTD_CFLAGS])
  AC_SUBST([XROOTD_LIBS])
])
