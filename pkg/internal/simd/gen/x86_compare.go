package main

func (x *x86) comparisons(u *unit) {}
