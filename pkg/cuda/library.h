/* How the system opens NVIDIA's libraries. Each system has a library_<GOOS>.c. */

/* Returns the driver's library, or NULL. */
void *library_open_driver(void);

/* Returns that major version of cuBLAS if the process has loaded it, or if `search` and it can
 * be found. Otherwise NULL. */
void *library_open_blas(int version, int search);

/* Returns a function of a library, or NULL. */
void *library_function(void *library, const char *name);

/* Says why library_open_driver, or a look-up in the driver, has just failed on this thread. */
const char *library_error(void);
