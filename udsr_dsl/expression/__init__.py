"""Operators, formula trees and their printed forms."""
