/* The messages of the front's own failures. */
#include <stdarg.h>
#include <stdio.h>

#include "front.h"

gk_status fail(gk_error *error, gk_status status, const char *format, ...) {
    if (error) {
        va_list values;
        va_start(values, format);
        vsnprintf(error->message, sizeof error->message, format, values);
        va_end(values);
    }
    return status;
}
