package runtime

// The runtime has read the cgroup's CPU quota by now, and would keep its files open to read
// it again. With updatemaxprocs=0 it never does.
func init() {
	if cgroupOK {
		cgroupOK = false
		cgroupCPU.Close()
	}
}
