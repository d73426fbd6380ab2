/*! This page includes Preact: MIT licence, copyright Jason Miller. */
import "../page.css";
