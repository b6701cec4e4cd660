/* On Unix a thread stays attached to the runtime from its first call until it exits. On Windows
 * Go attaches it anew for each call, with system calls that take longer than a small call does.
 * This file gives Windows the way of Unix. */
#include <stdint.h>
#include <windows.h>

/* Of runtime/cgo. While the flag is set, a call that attached its thread leaves it attached,
 * but no call may attach one. The front's lock keeps those two apart. */
extern uintptr_t x_cgo_pthread_key_created;

/* With no function to call, it detaches the thread whose system goroutine it is given. */
extern void crosscall2(void (*function)(void *), void *goroutine, int size, size_t context);

static DWORD attached = TLS_OUT_OF_INDEXES; /* a thread's system goroutine, or NULL */

/* C that Go calls runs on the thread's system goroutine. */
void stay_attached(uintptr_t slot) {
    if (TlsSetValue(attached, *(void **)slot)) x_cgo_pthread_key_created = 1;
}

/* The front calls it once that thread's call has returned. */
__declspec(dllexport) void gokern_thread_admitted(void) { x_cgo_pthread_key_created = 0; }

BOOL WINAPI DllMain(HINSTANCE self, DWORD reason, void *reserved) {
    (void)self, (void)reserved;
    if (reason == DLL_PROCESS_ATTACH) attached = TlsAlloc();
    void *goroutine = reason == DLL_THREAD_DETACH ? TlsGetValue(attached) : NULL;
    if (goroutine) crosscall2(NULL, goroutine, 0, 0);
    return TRUE;
}
