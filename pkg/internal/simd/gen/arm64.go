package main

func arm64Units() []*unit { return nil }
